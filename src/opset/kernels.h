// Nodes that ONNX allows and a runtime has no kernel for, or a wrong one.
#pragma once

#include <span>

#include "dims/facts.h"
#include "ir/graph.h"

namespace onnxport::opset {

struct MissingKernel {
  std::string_view op;
  std::string_view constraint;  // as in the operator's schema: "T"
  int first_opset, last_opset;
  std::string_view types;  // "int16 bfloat16"
};

struct KernelTable {
  std::string_view runtime;  // for the report
  std::span<const MissingKernel> missing;
};

KernelTable onnxruntime_kernels();

struct Retyped {
  size_t nodes = 0;
  /// Products with a vector, which now take it as a column.
  size_t products = 0;
  /// Lines for the report, which name the places where precision may be lost.
  std::vector<std::string> notes;
};

/// Computes each node that has no kernel in another type. It runs after `lower`, and leaves a node
/// alone if its types are unknown or no other type would do. New values and nodes need no names.
Retyped fit_kernels(Model& model, Facts& facts, const KernelTable& kernels);

}  // namespace onnxport::opset
