// Recording a saved program, as capture records a running model.
#pragma once

#include "saved/sizes.h"
#include "trace/capture.h"

namespace onnxport::saved {

/// The name of a changed weight among the inputs of the file.
std::string state_name(const Weight& weight);

/// The signature's inputs are those of `sizes`, and then the `state`.
Capture replay(const Program& program, const Sizes& sizes, const std::vector<const Weight*>& state,
               const Signature& signature, const Interrupt& interrupt);

}  // namespace onnxport::saved
