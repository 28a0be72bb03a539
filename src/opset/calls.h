// Putting the bodies of local functions in the place of their calls.
#pragma once

#include "ir/graph.h"

namespace onnxport::opset {

/// Removes `functions` from the model, and with them every function that calls one of them.
void inline_calls(Model& model, const std::vector<const Function*>& functions);
void inline_all_calls(Model& model);

}  // namespace onnxport::opset
