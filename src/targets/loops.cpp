// Unrolling.
#include <utility>

#include "opset/copier.h"
#include "targets/loop_survey.h"
#include "targets/provenance.h"
#include "targets/steps.h"

namespace onnxport::targets {
namespace {

using Nodes = std::vector<Node*>;
using Values = std::vector<Value*>;

/// For the whole model, since nested loops multiply.
constexpr int64_t kMostNodes = 1'000'000;

std::optional<int64_t> known_number(const Value* x) {
  while (x->producer != nullptr && x->producer->op == "Identity") x = x->producer->inputs.at(0);
  if (x->constant && x->constant->numel() == 1) return x->constant->integers()[0];
  if (x->elements && x->elements->size() == 1 && x->elements->front().is_constant())
    return x->elements->front().integer();
  return std::nullopt;
}

/// How many nodes `node` becomes, as far as that shows before any pass is written out.
double least_nodes(const Node& node, const ProfileLimits& limits) {
  double inside = 0;
  for (const auto& [name, body] : node.bodies)
    for (const Node* inner : body.nodes) inside += least_nodes(*inner, limits);
  const bool is_counted = is_whole_loop(node) && node.inputs[0] != nullptr &&
                          !may_stop_early(node) && limits.objection(node);
  const int64_t passes = is_counted ? known_number(node.inputs[0]).value_or(1) : 1;
  return static_cast<double>(passes) * (inside + 1);
}

/// Nothing unless the count, and the condition before each pass, follow from constants and shapes.
/// Each pass takes its nodes from `room`, also if the loop then stays.
std::optional<Nodes> unrolled(Model& model, Node& loop, int64_t& room) {
  const Graph& body = loop.bodies.at("body");
  const size_t carried = body.inputs.size() - 2;
  const auto constant = [&](DType dtype, const Ints& shape, int64_t number) {
    return model.add_constant(Tensor::of(dtype, shape, Ints{number}));
  };
  const auto count = loop.inputs[0] != nullptr ? known_number(loop.inputs[0]) : INT64_MAX;
  if (!count) return std::nullopt;
  Facts any_sizes({}, {});
  LoopSurvey survey(model, any_sizes);
  Nodes nodes;
  const auto add = [&](Node* node) {
    survey.visit(*nodes.emplace_back(node));
    return node->outputs[0];
  };
  Values state = part(loop.inputs, 2);
  std::vector<Values> stacks(loop.outputs.size() - carried);
  Value* goes_on = loop.inputs[1];
  const auto nodes_in_pass = static_cast<int64_t>(count_nodes(body) + stacks.size() + 1);
  for (int64_t pass = 0; pass < *count; ++pass) {
    const auto is_going = goes_on != nullptr ? known_number(goes_on) : 1;
    if (is_going == 0) break;
    room -= nodes_in_pass;
    if (!is_going || room < 0) return std::nullopt;
    opset::Copier copier(model);
    const Values given = Values{constant(DType::Int64, counter_shape(*body.inputs[0]), pass),
                                constant(DType::Bool, counter_shape(*body.inputs[1]), 1)} +
                         state;
    for (size_t i = 0; i < given.size(); ++i) copier.map(body.inputs[i], given[i]);
    for (Node* node : copier.copy(body.nodes)) add(node);
    const Values results = mapped(body.outputs, [&](Value* y) { return copier.copy_of(y); });
    goes_on = results[0];
    state = part(results, 1, 1 + static_cast<int64_t>(carried));
    for (size_t i = 0; i < stacks.size(); ++i)
      stacks[i].push_back(add(
          model.add_node("Unsqueeze", {results[1 + carried + i], constant(DType::Int64, {1}, 0)},
                         {}, {TensorType::unknown()}, loop.where)));
  }
  if (!stacks.empty() && stacks[0].empty()) return std::nullopt;
  for (const Values& slices : stacks)
    state.push_back(add(model.add_node("Concat", slices, {{"axis", int64_t{0}}},
                                       {TensorType::unknown()}, loop.where)));
  for (size_t i = 0; i < state.size(); ++i)
    add(opset::link(model, state[i], loop.outputs[i], loop));
  return nodes;
}

/// No loop that ends makes this many passes.
void feed_inputs(Model& model, Node& loop) {
  for (const int64_t i : unfed_inputs(loop)) {
    const DType dtype = i == 0 ? DType::Int64 : DType::Bool;
    loop.inputs[i] = model.add_constant(Tensor::of(dtype, {}, Ints{i == 0 ? INT32_MAX - 1 : 1}));
  }
}

}  // namespace

bool unroll_loops(Model& model, const ProfileLimits& limits) {
  bool changed = false;
  int64_t room = kMostNodes - static_cast<int64_t>(count_nodes(model.graph));
  for_each_graph(model.graph, [&](Graph& graph) {
    for (Node* node : std::exchange(graph.nodes, {})) {
      if (is_whole_loop(*node) && limits.objection(*node)) feed_inputs(model, *node);
      const bool may_unroll = is_whole_loop(*node) && limits.objection(*node) &&
                              least_nodes(*node, limits) <= static_cast<double>(room);
      const auto nodes = may_unroll ? unrolled(model, *node, room) : std::nullopt;
      changed |= nodes.has_value();
      for (Node* each : nodes.value_or(Nodes{node})) graph.nodes.push_back(each);
    }
  });
  return changed;
}

}  // namespace onnxport::targets
