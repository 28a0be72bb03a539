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

/// Two zeros that are given a shape when the file runs. That is what is left of a guard in any
/// form, also where a target has had its types changed or its Where rebuilt.
inline bool may_be_guard(const Node& node) {
  if ((node.op != "Expand" && node.op != "Reshape") || node.inputs.size() != 2 ||
      node.outputs.size() != 1 || contains(node.inputs, nullptr) || node.inputs[1]->constant)
    return false;
  const auto& zeros = node.inputs[0]->constant;
  return zeros && is_plain(zeros->dtype()) && zeros->shape() == Ints{2} &&
         zeros->numbers() == std::vector{0.0, 0.0};
}

/// A guard as it is first written.
inline bool is_guard(const Node& node) {
  return may_be_guard(node) && node.inputs[0]->type.dtype == DType::Int64 &&
         is_guard_length(node.inputs[1]->producer);
}

}  // namespace onnxport
