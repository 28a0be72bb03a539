// The run-time check that exported files have.
#pragma once

#include "ir/graph.h"

namespace onnxport {

/// Two zeros, as a vector or a column, given a length of 2 if the check passes and of 3 if not.
inline bool is_guard(const Node& node) {
  const auto holds = [](const Value* x, const Ints& numbers) {
    return x != nullptr && x->constant && x->type.dtype == DType::Int64 &&
           x->constant->numel() == std::ssize(numbers) && x->constant->integers() == numbers;
  };
  if ((node.op != "Expand" && node.op != "Reshape") || node.inputs.size() != 2 ||
      node.outputs.size() != 1 || !holds(node.inputs[0], {0, 0}) || node.inputs[1] == nullptr)
    return false;
  const Node* length = node.inputs[1]->producer;
  if (length == nullptr || length->op != "Where" || length->inputs.size() != 3) return false;
  const Value *right = length->inputs[1], *wrong = length->inputs[2];
  return (holds(right, {2}) && holds(wrong, {3})) || (holds(right, {2, 1}) && holds(wrong, {3, 1}));
}

}  // namespace onnxport
