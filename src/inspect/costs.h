// What running a graph costs, once its shapes are inferred. Private to this layer.
#pragma once

#include "inspect/amount.h"
#include "inspect/inspect.h"

namespace onnxport::inspect {

/// Two for each multiply-add in products, convolutions, attention and recurrent layers.
Quantity count_flops(const Graph& graph, std::vector<std::string>& notes);
/// The most bytes that inputs and results hold at once, if nodes run in the file's order.
Quantity peak_memory(const Graph& graph, std::vector<std::string>& notes);

inline bool has_known_shape(const Value& value) {
  return value.type.ranked && std::ranges::none_of(value.type.shape, is_anonymous);
}

/// What the one element of `value` is, if the inputs' sizes decide that.
inline std::optional<Expr> known_number(const Value* value) {
  if (value == nullptr || !value->elements || value->elements->size() != 1) return std::nullopt;
  const Expr number = value->elements->front();
  return is_anonymous(number) ? std::nullopt : std::optional(number);
}

/// When the branch `name` of `node` runs. Empty if values decide, or if it is no branch.
inline std::optional<Cond> condition_of(const Node& node, const std::string& name) {
  const auto cond =
      known_number(node.op == "If" && !node.inputs.empty() ? node.inputs[0] : nullptr);
  if (!cond) return std::nullopt;
  return name == "then_branch" ? truth(*cond) : !truth(*cond);
}

}  // namespace onnxport::inspect
