#include "targets/batch_axis.h"

#include <unordered_set>

#include "opset/first_axis.h"
#include "passes/passes.h"
#include "targets/properties.h"

namespace onnxport::targets {
namespace {

/// Besides the batch.
constexpr size_t kMostAxes = 4;

/// What `x` is another shape of.
Value* source_of(Value* x) {
  while (x->producer != nullptr && opset::only_reshapes(*x->producer))
    x = x->producer->inputs.at(0);
  return x;
}

/// Whether the first size of `from` is in `to` behind ones.
bool follows_ones(const Dims& from, const Dims& to) {
  const auto first = std::ranges::find_if(to, [](Dim size) { return size != 1; });
  return !from.empty() && first != to.begin() && first != to.end() && *first == from[0];
}

/// Appends nodes, which take their place in the source from `origin`.
class Appender {
 public:
  Appender(Model& model, std::vector<Node*>& nodes, const Node& origin)
      : model_(model), nodes_(nodes), origin_(origin) {}

  Value* reshape(Value* x, const Dims& shape) {
    if (x->type.shape == shape) return x;
    return add("Reshape", {x, list(mapped(shape, &Expr::integer))}, shape);
  }

  /// The converter neither removes this node nor joins the reshapes around it.
  Value* copy(Value* x) { return add("Max", {x, x}, x->type.shape); }

  /// The elements of `x`, with nothing left of its axes.
  Value* without_batch(Value* x, const Dims& wanted) {
    const Dim count = product(x->type.shape);
    const bool is_behind_one = x->type.shape[0] == 1;
    if ((is_behind_one ? wanted : x->type.shape)[0] != count) return copy(reshape(x, {count}));
    // A vector would still have the batch's size, so it holds each element twice.
    const auto columns = [&](bool behind_one, Dim width) {
      return Dims(behind_one ? 1 : 0, 1) + Dims{count, width};
    };
    x = reshape(x, columns(is_behind_one, 1));
    x = add("Concat", {x, x}, columns(is_behind_one, 2), {{"axis", int64_t{-1}}});
    x = reshape(copy(reshape(x, {count * 2})), columns(!is_behind_one, 2));
    return add("Slice", {x, list({0}), list({1}), list({-1})}, columns(!is_behind_one, 1));
  }

  Value* list(const Ints& numbers) {
    return model_.add_constant(Tensor::of(DType::Int64, {std::ssize(numbers)}, numbers));
  }

 private:
  Value* add(const char* op, std::vector<Value*> inputs, Dims shape, Attributes attributes = {}) {
    const TensorType type{inputs[0]->type.dtype, std::move(shape)};
    Node* node =
        model_.add_node(op, std::move(inputs), std::move(attributes), {type}, origin_.where);
    node->opset = model_.opsets.at("");
    nodes_.push_back(node);
    return node->outputs[0];
  }

  Model& model_;
  std::vector<Node*>& nodes_;
  const Node& origin_;
};

bool reshapes_data(const Node& node) {
  return opset::only_reshapes(node) && !is_from_sizes(*node.outputs[0]);
}

/// Each chain of reshapes becomes one Reshape, and its shapes in between go.
void shorten_chains(Model& model) {
  for (Node* node : model.graph.nodes) {
    if (!reshapes_data(*node)) continue;
    const Ints shape = mapped(node->outputs[0]->type.shape, &Expr::integer);
    node->op = "Reshape";
    node->attributes.clear();
    node->inputs = {source_of(node->inputs[0]),
                    Appender(model, model.graph.nodes, *node).list(shape)};
  }
  remove_dead_nodes(model);
}

void break_moves(Model& model) {
  std::vector<Node*> nodes;
  for (Node* node : model.graph.nodes) {
    if (moves_batch(*node))
      node->inputs[0] = Appender(model, nodes, *node)
                            .without_batch(node->inputs[0], node->outputs[0]->type.shape);
    nodes.push_back(node);
  }
  model.graph.nodes = std::move(nodes);
}

/// The converter drops a reshape that changes nothing, and loses an output that then is an input
/// or another output.
void separate_outputs(Model& model) {
  Graph& graph = model.graph;
  std::unordered_set<const Value*> taken(graph.inputs.begin(), graph.inputs.end());
  const Node nowhere;
  for (Value*& y : graph.outputs) {
    if (taken.insert(source_of(y)).second) continue;
    Appender append(model, graph.nodes, y->producer != nullptr ? *y->producer : nowhere);
    y = append.copy(y);
  }
}

/// Only layers such as a convolution in three dimensions are sure to take a fifth axis as a batch.
std::vector<opset::Failure> of_high_rank(const Graph& graph) {
  std::unordered_set<const Value*> at_layers;
  for (const Node* node : graph.nodes) {
    if (opset::only_reshapes(*node) || node->op == "Max") continue;
    at_layers.insert(node->inputs.begin(), node->inputs.end());
    at_layers.insert(node->outputs.begin(), node->outputs.end());
  }
  std::vector<opset::Failure> failures;
  for (Node* node : graph.nodes) {
    if (!reshapes_data(*node)) continue;
    const auto is_too_high = [&](const Value* x) {
      const Dims& shape = x->type.shape;
      const bool drops_one = x->producer == node && shape.size() == kMostAxes + 1 && shape[0] == 1;
      return shape.size() > kMostAxes && !at_layers.contains(x) && !drops_one;
    };
    if (is_too_high(node->inputs[0]) || is_too_high(node->outputs[0]))
      failures.push_back({node, "an input or output of the model has more than 4 axes"});
  }
  return failures;
}

}  // namespace

bool moves_batch(const Node& node) {
  if (!opset::only_reshapes(node) || node.inputs.empty() || node.inputs[0] == nullptr) return false;
  const Dims &from = source_of(node.inputs[0])->type.shape, &to = node.outputs.at(0)->type.shape;
  return (follows_ones(from, to) || follows_ones(to, from)) && reshapes_data(node);
}

std::vector<opset::Failure> pin_batch_axis(Model& model) {
  shorten_chains(model);
  break_moves(model);
  separate_outputs(model);
  return of_high_rank(model.graph);
}

std::vector<std::string> unusable_ports(const Graph& graph) {
  std::vector<std::string> reasons;
  const auto check_rank = [&](const Value& x, const std::string& name) {
    if (x.type.ranked && x.type.shape.empty())
      reasons.push_back(fmt::format("it has no scalars, and `{}` is one", name));
  };
  for (const Value* x : graph.inputs) check_rank(*x, x->name);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Value& y = *graph.outputs[i];
    const std::string& name = graph.ports.empty() ? y.name : graph.ports[i].name;
    check_rank(y, name);
    if (is_from_sizes(y))
      reasons.push_back(fmt::format("it loses an output that is constant, as `{}` is", name));
  }
  return reasons;
}

}  // namespace onnxport::targets
