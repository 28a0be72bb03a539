#include "opset/opset.h"

#include "ops/schema.h"

namespace onnxport::opset {
namespace {

bool is_unchanged_in(const Node& node, int opset) {
  return node.opset == opset ||
         (find_schema(node) != nullptr && find_schema(node) == find_schema(node.op, opset));
}

}  // namespace

void raise(Model& model) {
  for_each_node(model.graph, [](Node& node) {
    if (node.domain.empty() && is_unchanged_in(node, kOpset)) node.opset = kOpset;
  });
}

void lower(Model& model, Facts& /*facts*/, int target) {
  const auto move = [&](Node& node) {
    if (!node.domain.empty()) return;
    if (!is_unchanged_in(node, target))
      throw Error("unsupported-opset", "{} has no form in opset {}", node.label(), target);
    node.opset = target;
  };
  for_each_node(model.graph, move);
  for (Function& function : model.functions) {
    for_each_node(function.graph, move);
    if (function.opsets.contains("")) function.opsets[""] = target;
  }
  model.opsets[""] = target;
}

}  // namespace onnxport::opset
