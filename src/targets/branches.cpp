// Ifs that a target objects to.
#include <unordered_set>

#include "ops/schema.h"
#include "ops/survey.h"
#include "opset/copier.h"
#include "targets/properties.h"
#include "targets/steps.h"

namespace onnxport::targets {
namespace {

using Nodes = std::vector<Node*>;
using Values = std::vector<Value*>;

constexpr std::array<const char*, 2> kSides = {"then_branch", "else_branch"};

Graph& side_of(Node& node, size_t side) { return node.bodies.at(kSides.at(side)); }

bool is_whole_if(const Node& node) {
  return node.op == "If" && node.inputs.size() == 1 && node.inputs[0] != nullptr &&
         std::ranges::all_of(kSides, [&](const char* side) {
           return node.bodies.contains(side) &&
                  node.bodies.at(side).outputs.size() == node.outputs.size();
         });
}

/// What the node and its bodies read.
Values read_by(const Node& node) {
  Values read = node.inputs;
  for (const auto& [name, body] : node.bodies) {
    for (const Node* inner : body.nodes) read = std::move(read) + read_by(*inner);
    read = std::move(read) + body.outputs;
  }
  std::erase(read, nullptr);
  return read;
}

bool are_alike(const Value* a, const Value* b,
               std::set<std::pair<const Value*, const Value*>>& seen) {
  if (a == b || !seen.emplace(a, b).second) return true;
  if (a == nullptr || b == nullptr || a->producer == nullptr || b->producer == nullptr)
    return false;
  const Node &x = *a->producer, &y = *b->producer;
  const auto position = [](const Value* v) {
    return std::ranges::find(v->producer->outputs, v) - v->producer->outputs.begin();
  };
  return x.op == y.op && x.domain == y.domain && find_schema(x) == find_schema(y) &&
         x.attributes == y.attributes && x.outputs.size() == y.outputs.size() && x.bodies.empty() &&
         !x.op.starts_with("Random") && position(a) == position(b) &&
         std::ranges::equal(x.inputs, y.inputs,
                            [&](const Value* p, const Value* q) { return are_alike(p, q, seen); });
}

bool has_equal_sides(Node& node) {
  std::set<std::pair<const Value*, const Value*>> seen;
  return std::ranges::equal(side_of(node, 0).outputs, side_of(node, 1).outputs,
                            [&](const Value* a, const Value* b) { return are_alike(a, b, seen); });
}

/// Whether ONNX rules out the number of axes that the node's first input has.
bool fails_by_rank(const Node& node) {
  const auto rank_of = [&](size_t i) {
    const Value* x = i < node.inputs.size() ? node.inputs[i] : nullptr;
    return x != nullptr && x->type.ranked ? std::optional(std::ssize(x->type.shape)) : std::nullopt;
  };
  const auto rank = rank_of(0);
  if (!rank || !is_current(node)) return false;
  const auto is = [&](std::initializer_list<const char*> ops) { return contains(ops, node.op); };
  const auto length_of = [&](const char* key) { return std::ssize(node.attribute(key, Ints{})); };
  if (is({"Conv", "ConvTranspose", "GridSample"})) return rank_of(1).value_or(*rank) != *rank;
  if (is({"AveragePool", "MaxPool"})) return length_of("kernel_shape") + 2 != *rank;
  if (is({"Transpose"})) return node.attributes.contains("perm") && length_of("perm") != *rank;
  if (is({"Gemm"})) return find_schema(node) == find_schema("Gemm", kOpset) && *rank != 2;
  if (is({"GRU", "LSTM", "RNN"})) return *rank != 3;
  if (is({"Concat"}))
    for (size_t i = 1; i < node.inputs.size(); ++i)
      if (rank_of(i).value_or(*rank) != *rank) return true;
  const int64_t axis = node.attribute<int64_t>("axis", 0);
  return is({"ArgMax", "ArgMin", "Concat", "Gather", "LogSoftmax", "Softmax", "Split", "TopK"}) &&
         (axis >= *rank || axis < -*rank);
}

/// Whether running the side where the model would not is sure to do no harm.
bool may_always_run(const Graph& side) {
  return std::ranges::all_of(side.nodes, [](const Node* node) {
    return node->bodies.empty() && find_schema(*node) != nullptr &&
           std::ranges::all_of(node->inputs, [](const Value* x) {
             return x == nullptr || is_float(x->type.dtype) || x->type.dtype == DType::Bool ||
                    is_from_sizes(*x);
           });
  });
}

/// Open sizes do no harm to a node that only keeps or broadcasts the one shape that has them.
bool may_fail_by_sizes(const Node* node) {
  const TensorType& result = node->outputs.at(0)->type;
  return std::ranges::any_of(node->inputs, [&](const Value* x) {
    return x != nullptr && !is_fixed(x->type) &&
           (!x->type.ranked || x->type.shape != result.shape || node->op == "MatMul");
  });
}

class Branches {
 public:
  Branches(Model& model, Facts& declared, Notes& notes)
      : model_(model), declared_(declared), notes_(notes), survey_(model, any_sizes_) {}

  /// `position` is that of the If. Returns whether the graph changed.
  bool mend(Graph& graph, int64_t position) {
    Node& node = *graph.nodes[position];
    std::optional<Nodes> nodes;
    if (const auto side = only_side(node)) {
      nodes = inlined(node, *side);
    } else if (sides_differ_in_rank(node)) {
      return take_in_readers(graph, position);
    } else {
      nodes = both_sides(node);
    }
    if (nodes)
      graph.nodes = part(graph.nodes, 0, position) + *nodes + part(graph.nodes, position + 1);
    return nodes.has_value();
  }

 private:
  /// The side that gives the result at every size in the ranges.
  std::optional<size_t> only_side(Node& node) {
    if (has_equal_sides(node)) return 0;
    const auto& elements = node.inputs[0]->elements;
    if (!elements || elements->size() != 1) return std::nullopt;
    for (const size_t side : {0, 1})
      if (const Cond cond = truth(elements->front());
          declared_.holds_in_ranges(side == 0 ? cond : !cond)) {
        notes_.push_back(node.label() +
                         " was decided by the ranges, so the file is right only inside them");
        return side;
      }
    return std::nullopt;
  }

  Nodes inlined(Node& node, size_t side) {
    Nodes nodes = side_of(node, side).nodes;
    for (size_t i = 0; i < node.outputs.size(); ++i)
      nodes.push_back(opset::link(model_, side_of(node, side).outputs[i], node.outputs[i], node));
    return nodes;
  }

  /// A condition on sizes most often keeps one side from sizes that it cannot take.
  std::optional<Nodes> both_sides(Node& node) {
    const Graph &yes = side_of(node, 0), &no = side_of(node, 1);
    const auto same_type = [](const Value* a, const Value* b) {
      return a->type.ranked && a->type == b->type;
    };
    if (is_from_sizes(*node.inputs[0]) || !may_always_run(yes) || !may_always_run(no) ||
        !std::ranges::equal(yes.outputs, no.outputs, same_type))
      return std::nullopt;
    Nodes nodes = yes.nodes + no.nodes;
    if (std::ranges::any_of(nodes, may_fail_by_sizes))
      notes_.push_back("both sides of " + node.label() +
                       " now always run, so the inputs' sizes must suit both");
    Value* cond = node.inputs[0];
    if (cond->type != TensorType{DType::Bool}) {
      Value* no_axes = model_.add_constant(Tensor::of(DType::Int64, {0}, Ints{}));
      nodes.push_back(model_.add_node("Reshape", {cond, no_axes}, {}, {{DType::Bool}}, node.where));
      cond = nodes.back()->outputs[0];
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      nodes.push_back(opset::link(model_, cond, node.outputs[i], node));
      nodes.back()->op = "Where";
      nodes.back()->inputs = {cond, yes.outputs[i], no.outputs[i]};
    }
    return nodes;
  }

  /// Copies the readers of the If into both sides, until what comes out has one rank. If a reader
  /// fails on one side, the other is the only one that matters.
  bool take_in_readers(Graph& graph, int64_t position) {
    Node& node = *graph.nodes[position];
    std::unordered_map<const Value*, int64_t> last_read;
    for (const int64_t i : iota(position + 1, std::ssize(graph.nodes)))
      for (const Value* x : read_by(*graph.nodes[i])) last_read[x] = i;
    for (const Value* y : graph.outputs) last_read[y] = INT64_MAX;
    std::array copiers = {opset::Copier(model_), opset::Copier(model_)};
    std::array<Nodes, 2> copies;
    for (const size_t side : {0, 1})
      for (size_t i = 0; i < node.outputs.size(); ++i)
        copiers[side].map(node.outputs[i], side_of(node, side).outputs[i]);
    const auto has_one_rank = [&](Value* x) {
      const TensorType &a = copiers[0].copy_of(x)->type, &b = copiers[1].copy_of(x)->type;
      return a.ranked && b.ranked && a.shape.size() == b.shape.size();
    };
    Values live = node.outputs;
    Nodes others;
    for (const int64_t i : iota(position + 1, std::ssize(graph.nodes))) {
      Node& reader = *graph.nodes[i];
      if (std::ranges::none_of(read_by(reader), [&](Value* x) { return contains(live, x); })) {
        others.push_back(&reader);
        continue;
      }
      for (const size_t side : {0, 1}) {
        survey_.visit(*copies[side].emplace_back(copiers[side].copy(reader)));
        if (!fails_by_rank(*copies[side].back())) continue;
        graph.nodes = part(graph.nodes, 0, position) + inlined(node, 1 - side) +
                      part(graph.nodes, position + 1);
        return true;
      }
      live = std::move(live) + reader.outputs;
      std::erase_if(live, [&](const Value* x) { return last_read[x] <= i; });
      if (!std::ranges::all_of(live, has_one_rank)) continue;
      for (const size_t side : {0, 1}) {
        Graph& body = side_of(node, side);
        body.nodes = body.nodes + copies[side];
        body.outputs = mapped(live, [&](Value* x) { return copiers[side].copy_of(x); });
        body.ports.clear();
      }
      node.outputs = live;
      for (Value* y : live) y->producer = &node;
      graph.nodes =
          part(graph.nodes, 0, position) + others + Nodes{&node} + part(graph.nodes, i + 1);
      return true;
    }
    return false;
  }

  Model& model_;
  Facts& declared_;
  Notes& notes_;
  Facts any_sizes_{{}, {}};
  Survey survey_;
};

}  // namespace

bool remove_branches(Model& model, Facts& declared, const ProfileLimits& limits, Notes& notes) {
  Branches branches(model, declared, notes);
  bool changed = false;
  for_each_graph(model.graph, [&](Graph& graph) {
    for (int64_t i = 0; i < std::ssize(graph.nodes); ++i)
      if (Node& node = *graph.nodes[i];
          is_whole_if(node) && (limits.objection(node) || has_equal_sides(node)))
        changed |= branches.mend(graph, i);
  });
  return changed;
}

}  // namespace onnxport::targets
