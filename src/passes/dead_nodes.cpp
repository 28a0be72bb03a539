
#include <unordered_set>

#include "passes/passes.h"

namespace onnxport {
namespace {

/// Walks backwards, so that every reader of a node has been seen before the node.
void sweep(Graph& graph, std::unordered_set<const Node*>& live) {
  for (const Value* output : graph.outputs) live.insert(output->producer);
  for (auto next = graph.nodes.rbegin(); next != graph.nodes.rend(); ++next) {
    Node* node = *next;
    if (!live.contains(node)) continue;
    for (const Value* input : node->inputs)
      if (input != nullptr) live.insert(input->producer);
    for (auto& [name, body] : node->bodies) sweep(body, live);
  }
  std::erase_if(graph.nodes, [&](const Node* node) { return !live.contains(node); });
}

}  // namespace

void remove_dead_nodes(Model& model) {
  std::unordered_set<const Node*> live;
  sweep(model.graph, live);
}

}  // namespace onnxport
