#include "passes/passes.h"

namespace onnxport {
namespace {

/// Walks backwards, so that every reader of a node has been seen before the node.
void sweep(Graph& graph, std::vector<bool>& live) {
  const auto read = [&](const Value* value) {
    if (value != nullptr && value->producer != nullptr) live[value->producer->id] = true;
  };
  std::ranges::for_each(graph.outputs, read);
  for (auto next = graph.nodes.rbegin(); next != graph.nodes.rend(); ++next) {
    if (!live[(*next)->id]) continue;
    std::ranges::for_each((*next)->inputs, read);
    for (auto& [name, body] : (*next)->bodies) sweep(body, live);
  }
  std::erase_if(graph.nodes, [&](const Node* node) { return !live[node->id]; });
}

}  // namespace

void remove_dead_nodes(Model& model) {
  std::vector<bool> live(model.node_count());
  sweep(model.graph, live);
}

}  // namespace onnxport
