// The run-time check that exported files have.
#pragma once

#include "ir/graph.h"

namespace onnxport {

inline bool holds_integers(const Value* x, const Ints& numbers) {
  return x != nullptr && x->constant && x->type.dtype == DType::Int64 &&
         x->constant->numel() == std::ssize(numbers) && x->constant->integers() == numbers;
}

/// A length of 2 if the check passes and of 3 if not, for a vector or a column.
inline bool is_guard_length(const Node* node) {
  if (node == nullptr || node->op != "Where" || node->inputs.size() != 3) return false;
  const Value *right = node->inputs[1], *wrong = node->inputs[2];
  return (holds_integers(right, {2}) && holds_integers(wrong, {3})) ||
         (holds_integers(right, {2, 1}) && holds_integers(wrong, {3, 1}));
}

/// Two zeros that are given such a length.
inline bool is_guard(const Node& node) {
  return (node.op == "Expand" || node.op == "Reshape") && node.inputs.size() == 2 &&
         node.outputs.size() == 1 && holds_integers(node.inputs[0], {0, 0}) &&
         node.inputs[1] != nullptr && is_guard_length(node.inputs[1]->producer);
}

}  // namespace onnxport
