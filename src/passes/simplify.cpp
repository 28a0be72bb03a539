#include "passes/simplify.h"

#include "passes/passes.h"
#include "passes/rules.h"
#include "passes/runtime_folder.h"

namespace onnxport {
namespace {

using passes::Rewriter;

/// Real graphs settle in a handful. The limit keeps the time linear for any other.
constexpr int kMostSweeps = 64;

bool rewrite(Model& model, Facts& declared, const SimplifyOptions& options, Rewriter::Types types) {
  Facts any_sizes({}, declared.point());
  Rewriter rewriter(model, any_sizes, declared, options, types);
  passes::RuntimeFolder folder(rewriter);
  for (int sweeps = 1;; ++sweeps) {
    const bool changed = rewriter.sweep();
    if (sweeps == kMostSweeps || (!changed && !folder.fold())) break;
  }
  remove_dead_nodes(model);
  return rewriter.changed_rounding();
}

void give_outputs_their_own_nodes(Model& model, Graph& graph,
                                  const std::vector<Value*>& originals) {
  std::unordered_set<const Value*> unclaimed;
  for (const Node* node : graph.nodes) unclaimed.insert(node->outputs.begin(), node->outputs.end());
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    Value*& output = graph.outputs[i];
    if (unclaimed.erase(output) == 0) {
      const Node* was = originals[i]->producer;
      graph.nodes.push_back(model.add_node("Identity", {output}, {}, {originals[i]->type},
                                           was != nullptr ? was->where : nullptr));
      output = graph.nodes.back()->outputs[0];
    }
    output->type = originals[i]->type;
  }
}

}  // namespace

std::vector<std::string_view> rule_names() {
  return mapped(passes::all_rules(), &passes::Rule::name);
}

bool simplify(Model& model, Facts& facts, const SimplifyOptions& options) {
  return rewrite(model, facts, options, Rewriter::Types::Infer);
}

void simplify_captured(Model& model, Facts& facts) {
  std::unordered_map<const Graph*, std::vector<Value*>> outputs;
  for_each_graph(model.graph, [&](Graph& graph) { outputs[&graph] = graph.outputs; });
  rewrite(model, facts, {}, Rewriter::Types::Keep);
  for_each_graph(model.graph, [&](Graph& graph) {
    give_outputs_their_own_nodes(model, graph, outputs.at(&graph));
  });
}

}  // namespace onnxport
