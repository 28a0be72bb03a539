// Nodes that ONNX allows and a runtime has no kernel for, or a wrong one.
#pragma once

#include "dims/facts.h"
#include "opset/limits.h"

namespace onnxport::opset {

struct Retyped {
  size_t nodes = 0;
  /// Products with a vector, which now take it as a column.
  size_t products = 0;
  /// Lines for the report, which name the places where precision may be lost.
  std::vector<std::string> notes;
};

/// Computes each node that has no kernel in another type. It runs after `lower`, and leaves a node
/// alone if its types are unknown or no other type would do. New values and nodes need no names.
Retyped fit_kernels(Model& model, Facts& facts, const Limits& limits, std::string_view runtime);

}  // namespace onnxport::opset
