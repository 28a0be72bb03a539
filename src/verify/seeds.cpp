#include "verify/seeds.h"

#include <set>

namespace onnxport {
namespace {

bool is_random(const Node& node) {
  if (node.outputs.empty()) return false;
  if (node.op != "Dropout")
    return node.op.starts_with("Random") || node.op == "Bernoulli" || node.op == "Multinomial";
  const Value* training = node.inputs.size() > 2 ? node.inputs[2] : nullptr;
  return training != nullptr && !(training->constant && training->type.dtype == DType::Bool &&
                                  training->constant->integers() == Ints{0});
}

std::vector<Node*> random_nodes(const Graph& graph) {
  std::vector<Node*> nodes;
  for_each_node(graph, [&](Node& node) {
    if (is_random(node)) nodes.push_back(&node);
  });
  return nodes;
}

std::vector<Node*> random_nodes(const Model& model) {
  std::vector<Node*> nodes = random_nodes(model.graph);
  for (const Function& function : model.functions)
    nodes = std::move(nodes) + random_nodes(function.graph);
  return nodes;
}

}  // namespace

bool seed_alike(Model& a, Model& b) {
  const std::vector<Node*> in_a = random_nodes(a), in_b = random_nodes(b);
  std::set<std::string> names_in_a;
  for (const Node* node : in_a) names_in_a.insert(node->outputs[0]->name);
  std::map<std::string, int64_t> seeds;
  for (const Node* node : in_b)
    if (names_in_a.contains(node->outputs[0]->name))
      seeds.try_emplace(node->outputs[0]->name, std::ssize(seeds) + 2);
  for (Node* node : in_a + in_b) {
    const int64_t seed = seeds.try_emplace(node->outputs[0]->name, 1).first->second;
    node->attributes.try_emplace(
        "seed", node->op == "Dropout" ? Attribute(seed) : Attribute(static_cast<double>(seed)));
  }
  return !in_a.empty() || !in_b.empty();
}

std::vector<bool> random_outputs(const Model& model) {
  const bool calls_may_be_random = random_nodes(model).size() > random_nodes(model.graph).size();
  std::vector<bool> tainted(model.value_count());
  const auto is_tainted = [&](const Value* value) -> bool { return value && tainted[value->id]; };
  for_each_node(model.graph, [&](const Node& node) {
    bool random = is_random(node) || std::ranges::any_of(node.inputs, is_tainted) ||
                  (calls_may_be_random && !node.domain.empty());
    for (const auto& [key, body] : node.bodies)
      random = random || std::ranges::any_of(body.outputs, is_tainted);
    for (const Value* output : node.outputs) tainted[output->id] = random;
  });
  return mapped(model.graph.outputs, is_tainted);
}

}  // namespace onnxport
