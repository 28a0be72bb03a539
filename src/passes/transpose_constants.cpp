#include <unordered_map>

#include "passes/passes.h"

namespace onnxport {
namespace {

/// For each constant, the one order of axes that all its users ask for; empty if there is none.
std::unordered_map<Value*, Ints> agreed_orders(const Graph& graph) {
  std::unordered_map<Value*, Ints> orders;
  for_each_node(graph, [&](const Node& node) {
    const Ints order = node.op == "Transpose" ? node.attribute("perm", Ints{}) : Ints{};
    for (Value* input : node.inputs) {
      if (input == nullptr || !input->constant) continue;
      Ints& agreed = orders.try_emplace(input, order).first->second;
      if (agreed != order) agreed.clear();
    }
  });
  return orders;
}

}  // namespace

void transpose_constants(Model& model) {
  const std::unordered_map<Value*, Ints> orders = agreed_orders(model.graph);
  std::unordered_map<Value*, Value*> transposed, replacements;
  for_each_node(model.graph, [&](Node& node) {
    const auto order = node.op == "Transpose" ? orders.find(node.inputs[0]) : orders.end();
    if (order == orders.end() || order->second.empty()) {
      for (Value*& input : node.inputs)
        if (const auto found = replacements.find(input); found != replacements.end())
          input = found->second;
      return;
    }
    Value*& constant = transposed[order->first];
    if (constant == nullptr) {
      constant = model.add_value(node.outputs[0]->type);
      constant->name = order->first->name;
      constant->constant = order->first->constant->permuted(order->second);
    }
    // The node is dead now, unless it gives an output, which needs a producer.
    node.op = "Identity";
    node.inputs = {constant};
    node.attributes.clear();
    replacements[node.outputs[0]] = constant;
  });
}

}  // namespace onnxport
