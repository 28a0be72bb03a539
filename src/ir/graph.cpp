#include "ir/graph.h"

namespace onnxport {

std::string TensorType::str() const {
  return fmt::format("{}{}", name_of(dtype), ranked ? to_string(shape) : "[...]");
}

bool is_anonymous(Dim size) {
  return std::ranges::any_of(size.symbols(), [](Dim s) { return s.name().starts_with('?'); });
}

std::string qualified_op(std::string_view domain, std::string_view op_type) {
  return domain.empty() ? std::string(op_type) : fmt::format("{}::{}", domain, op_type);
}

std::string_view Node::op_type() const {
  return std::string_view(op).substr(domain.empty() ? 0 : domain.size() + 2);
}

std::string Node::label() const {
  if (!name.empty()) return fmt::format("{} node `{}`", op, name);
  for (const Value* output : outputs)
    if (!output->name.empty()) return fmt::format("the {} node that gives `{}`", op, output->name);
  return fmt::format("an unnamed {} node", op);
}

Dim Model::unknown_size() { return Expr::symbol(fmt::format("?{}", ++unknown_sizes_)); }

Value* Model::add_constant(Tensor tensor) {
  Value* value = add_value({tensor.dtype(), {tensor.shape().begin(), tensor.shape().end()}});
  value->constant = std::move(tensor);
  return value;
}

Value* Model::add_value(TensorType type) {
  return &values_.emplace_back(Value{.type = std::move(type), .id = values_.size()});
}

Node* Model::add_node(std::string op, std::vector<Value*> inputs, Attributes attributes,
                      const std::vector<TensorType>& results,
                      std::shared_ptr<const Location> where) {
  static const auto kNowhere = std::make_shared<const Location>();
  if (where == nullptr) where = kNowhere;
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

void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit) {
  visit(graph);
  for (Node* node : graph.nodes)
    for (auto& [name, body] : node->bodies) for_each_graph(body, visit);
}

size_t count_nodes(const Graph& graph) {
  size_t count = 0;
  for_each_node(graph, [&](const Node&) { ++count; });
  return count;
}

}  // namespace onnxport
