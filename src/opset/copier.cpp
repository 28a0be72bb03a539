#include "opset/copier.h"

namespace onnxport::opset {

Value* Copier::copy_of(Value* value) const {
  const auto found = copies_.find(value);
  return found == copies_.end() ? value : found->second;
}

Value* Copier::new_copy(const Value* value) {
  Value* made = copies_[value] = model_.add_value(value->type);
  made->omitted = value->omitted;
  made->declared = value->declared;
  return made;
}

Node* Copier::copy(const Node& node) {
  Node* made = model_.add_node(node.op, {}, {}, {}, node.where);
  made->name = node.name;
  made->opset = node.opset;
  made->domain = node.domain;
  made->overload = node.overload;
  made->inputs = mapped(node.inputs, [&](Value* input) { return copy_of(input); });
  for (const auto& [key, value] : node.attributes) bind(*made, key, value);
  for (const auto& [key, body] : node.bodies) made->bodies[key] = copy(body);
  made->outputs = mapped(node.outputs, [&](const Value* output) { return new_copy(output); });
  for (Value* output : made->outputs) output->producer = made;
  return made;
}

std::vector<Node*> Copier::copy(const std::vector<Node*>& nodes) {
  return mapped(nodes, [&](const Node* node) { return copy(*node); });
}

Graph Copier::copy(const Graph& graph) {
  Graph made{.name = graph.name, .position = graph.position};
  made.inputs = mapped(graph.inputs, [&](const Value* input) { return new_copy(input); });
  made.nodes = copy(graph.nodes);
  made.outputs = mapped(graph.outputs, [&](Value* output) { return copy_of(output); });
  return made;
}

Node* link(Model& model, Value* value, Value* result, const Node& replaced) {
  Node* node = model.add_node("Identity", {value}, {}, {}, replaced.where);
  node->outputs = {result};
  result->producer = node;
  return node;
}

}  // namespace onnxport::opset
