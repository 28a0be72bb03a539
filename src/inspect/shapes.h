// The shape of every value as a formula of the inputs' sizes. Private to this layer.
#pragma once

#include <set>

#include "inspect/inspect.h"

namespace onnxport::inspect {

struct Sizing {
  std::vector<std::string> requirements;
  std::vector<std::string> notes;
  /// The names of the inputs' sizes, given ones included.
  std::set<std::string> sizes;
};

/// Sets the type of every value, and gives what the file demands of the sizes. Axes with equal
/// labels are taken to be equal. The labels inside a file that onnxport exported are proved, so
/// with `is_exported` they come before what the shape rules say.
Sizing infer_shapes(Model& model, const GivenSizes& sizes, bool is_exported,
                    const Interrupt& interrupt);

}  // namespace onnxport::inspect
