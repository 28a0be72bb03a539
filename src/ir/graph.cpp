#include "ir/graph.h"

namespace onnxport {

std::string TensorType::str() const {
  return fmt::format("{}{}", name_of(dtype), to_string(shape));
}

Value* Model::add_value(TensorType type) {
  return &values_.emplace_back(Value{.type = std::move(type), .id = values_.size()});
}

Node* Model::add_node(std::string op, std::vector<Value*> inputs, Attributes attributes,
                      const std::vector<TensorType>& results,
                      std::shared_ptr<const Location> where) {
  Node& node = nodes_.emplace_back(Node{.op = std::move(op),
                                        .inputs = std::move(inputs),
                                        .attributes = std::move(attributes),
                                        .where = std::move(where),
                                        .id = nodes_.size()});
  for (const TensorType& type : results)
    node.outputs.emplace_back(add_value(type))->producer = &node;
  return &node;
}

void for_each_node(const Graph& graph, const std::function<void(Node&)>& visit) {
  for (Node* node : graph.nodes) {
    for (const auto& [name, body] : node->bodies) for_each_node(body, visit);
    visit(*node);
  }
}

}  // namespace onnxport
