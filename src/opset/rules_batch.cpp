// The same operators behind a first axis of size 1, for runtimes that may take that for a batch.
#include "opset/first_axis.h"
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

/// Other formulas reshape and expand constants, which are only folded later.
bool is_stored(const Value& x) {
  const Node* node = x.producer;
  const bool rearranges = node != nullptr && (only_reshapes(*node) || node->op == "Expand");
  return rearranges ? is_stored(*node->inputs.at(0)) : x.constant.has_value();
}

/// Applies `formula` only where it can be of use.
template <Rule formula>
Vals if_mixed(Rewrite& n) {
  const auto is_fixed = [](const Value* x) {
    return x == nullptr ||
           (x->type.ranked && std::ranges::all_of(x->type.shape, &Expr::is_constant));
  };
  const bool applies = n.has_limits() && is_float(n.node.inputs[0]->type.dtype) &&
                       std::ranges::all_of(n.node.inputs + n.node.outputs, is_fixed) &&
                       mixes_first_axis(n.node, is_stored);
  return applies ? formula(n) : Vals{};
}

const Dims& result_shape(const Rewrite& n, size_t i = 0) { return n.node.outputs[i]->type.shape; }

/// `x` with axes of size 1 in front, up to `rank`. A constant stays one, whatever its size.
Val raised(Val x, int64_t rank) {
  const Dims shape = Dims(rank - x.rank(), 1) + x.shape();
  if (!x->constant) return reshape(x, shape);
  return Builder::current().constant(x->constant->reshaped(mapped(shape, &Expr::integer)));
}

/// The same operator on other inputs, whose results get the shapes of the node's own.
Vals on_views(Rewrite& n, const Vals& inputs, const Attributes& attributes) {
  Vals results = Builder::current().node(n.node.op, inputs, attributes, n.node.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) results[i] = reshape(results[i], result_shape(n, i));
  return results;
}

/// The rank of a result that has a first axis of size 1 and at least `least` others.
int64_t rank_for(const Dims& shape, int64_t least) {
  const bool has_one = !shape.empty() && shape[0] == 1;
  return std::max<int64_t>(std::ssize(shape) + (has_one ? 0 : 1), least + 1);
}

Vals each_element(Rewrite& n) {
  const int64_t rank = rank_for(result_shape(n), 1);
  const auto view = [&](Val x) {
    return !x || (x->constant && x.rank() == 0) ? x : raised(x, rank);
  };
  return on_views(n, mapped(n.operands(), view), n.node.attributes);
}

Vals expansion(Rewrite& n) {
  const Dims& shape = result_shape(n);
  const int64_t rank = rank_for(shape, 1);
  return {reshape(expand(raised(n.input(0), rank), Dims(rank - shape.size(), 1) + shape), shape)};
}

Vals matrix_product(Rewrite& n) {
  const Val a = n.input(0), b = n.input(1);
  if (a.rank() < 2 || b.rank() < 2) return {};
  const int64_t rank = rank_for(part(result_shape(n), 0, -2), 0) + 2;
  return on_views(n, {raised(a, rank), raised(b, rank)}, {});
}

Vals transposed(Rewrite& n) {
  const Val x = n.input(0);
  const Ints axes = iota(0, x.rank()),
             order = n.attribute("perm", Ints(axes.rbegin(), axes.rend()));
  return on_views(n, {raised(x, x.rank() + 1)},
                  {{"perm", Ints{0} + mapped(order, [](int64_t axis) { return axis + 1; })}});
}

/// Two are added for a node that would leave only one.
int64_t axes_to_add(const Rewrite& n) { return result_shape(n).empty() ? 2 : 1; }

Vals along_axis(Rewrite& n) {
  Vals inputs = n.operands();
  const int64_t rank = inputs[0].rank(), added = axes_to_add(n);
  for (size_t i = 0; i < (n.node.op == "Concat" ? inputs.size() : 1); ++i)
    inputs[i] = raised(inputs[i], rank + added);
  Attributes attributes = n.node.attributes;
  attributes["axis"] = from_front(n.integer("axis"), rank) + added;
  return on_views(n, inputs, attributes);
}

/// For Slice, Pad and the reductions, whose input at `position` lists axes, or else means all.
template <size_t position>
Vals along_axes(Rewrite& n) {
  if (n.operand(position) && !n.integers(position)) return {};
  Vals inputs = n.operands();
  const int64_t rank = inputs[0].rank(), added = axes_to_add(n);
  Ints axes = n.integers(position).value_or(Ints{});
  if (axes.empty() && n.attribute<int64_t>("noop_with_empty_axes", 0) != 0) return {};
  if (axes.empty()) axes = iota(0, n.node.op == "Slice" ? inputs[1].numel().integer() : rank);
  inputs.resize(std::max(inputs.size(), position + 1));
  inputs[0] = raised(inputs[0], rank + added);
  inputs[position] =
      ints(mapped(axes, [&](int64_t axis) { return from_front(axis, rank) + added; }));
  return on_views(n, inputs, n.node.attributes);
}

}  // namespace

void add_batch_rules(Rules& rules) {
  rules.formula(elementwise_operators(), if_mixed<each_element>);
  rules.formula({"Expand"}, if_mixed<expansion>);
  rules.formula({"MatMul"}, if_mixed<matrix_product>);
  rules.formula({"Transpose"}, if_mixed<transposed>);
  rules.formula({"Concat", "Gather", "LayerNormalization", "Softmax", "Split"},
                if_mixed<along_axis>);
  rules.formula({"Pad", "Slice"}, if_mixed<along_axes<3>>);
  rules.formula({"ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"},
                if_mixed<along_axes<1>>);
}

}  // namespace onnxport::opset
