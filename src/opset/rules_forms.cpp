// Other forms of operators that a runtime has, but not for every rank, type or value.
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

Val largest(Val x, const Ints& axes) { return reduce("ReduceMax", x, axes, true); }

Val log_of_sum_of_exp(Val x, const Ints& axes) {
  return op("Log", {reduce("ReduceSum", op("Exp", {x}), axes, true)});
}

Vals log_softmax(Rewrite& n) {
  const Val x = full_precision(n.input(0));
  const Ints axes = {from_front(n.integer("axis"), x.rank())};
  const Val shifted = x - largest(x, axes);
  return {cast(shifted - log_of_sum_of_exp(shifted, axes), n.input(0).dtype())};
}

Vals log_sum_exp(Rewrite& n) {
  if (!n.has_limits() || (n.operand(1) && !n.integers(1))) return {};
  const Val given = n.input(0);
  Ints axes = n.integers(1).value_or(Ints{});
  if (axes.empty() && n.integer("noop_with_empty_axes") != 0) return {given};
  axes = onnxport::axes_in(given, axes);
  const Val x = is_float(given.dtype()) ? full_precision(given) : cast(given, DType::Float32);
  const Val peak = largest(x, axes), shift = where(op("Abs", {peak}) < kInfinity, peak, 0);
  Val y = cast(log_of_sum_of_exp(x - shift, axes) + shift, given.dtype());
  std::ranges::sort(axes, std::greater());
  for (const int64_t axis : n.integer("keepdims") != 0 ? Ints{} : axes) y = squeeze(y, axis);
  return {y};
}

Vals reduce_scalar(Rewrite& n) {
  if (!n.has_limits() || n.input(0).rank() > 0) return {};
  return {reduce(n.node.op, unsqueeze(n.input(0), 0), {0}, false)};
}

/// The search runs along the last of at least two axes.
Vals search_rows(Rewrite& n) {
  const Val x = n.input(0);
  const int64_t axis = from_front(n.integer("axis"), x.rank());
  if (!n.has_limits() || (axis > 0 && axis == x.rank() - 1)) return {};
  const bool is_top = n.node.op == "TopK";
  Vals inputs = n.operands();
  inputs[0] = with_rank(move_axis(x, axis, x.rank() - 1), 2);
  Attributes attributes = n.node.attributes;
  attributes["axis"] = inputs[0].rank() - 1;
  if (!is_top) attributes["keepdims"] = int64_t{1};
  return mapped(Builder::current().node(n.node.op, inputs, attributes, is_top ? 2 : 1), [&](Val y) {
    y = x.rank() == 1 ? squeeze(y, 0) : move_axis(y, x.rank() - 1, axis);
    return is_top || n.integer("keepdims") != 0 ? y : squeeze(y, axis);
  });
}

Vals product_of_matrices(Rewrite& n) {
  const Val a = n.input(0), b = n.input(1);
  if (a.rank() > 1 && b.rank() > 1) return {};
  Val y = op("MatMul", {with_rank(a, 2), b.rank() == 1 ? unsqueeze(b, 1) : b});
  if (a.rank() == 1) y = squeeze(y, -2);
  return {b.rank() == 1 ? squeeze(y, -1) : y};
}

Vals with_zero_bias(Rewrite& n) {
  if (!n.has_limits() || n.operand(2)) return {};
  return n.again({n.operand(0), n.operand(1), scalar(0, n.any_rank(0).dtype())});
}

Vals global_pool(Rewrite& n) {
  const Val x = n.input(0);
  const Ints space = iota(2, x.rank());
  if (n.node.op != "GlobalLpPool")
    return {reduce(n.node.op == "GlobalMaxPool" ? "ReduceMax" : "ReduceMean", x, space, true)};
  const auto p = static_cast<double>(n.integer("p"));
  const Val powers = elementwise("Pow", {op("Abs", {x}), p});
  return {elementwise("Pow", {reduce("ReduceSum", powers, space, true), 1 / p})};
}

/// The bound at 0 changes no valid index, and shows that none is negative.
Vals indices_from_start(Rewrite& n) {
  if (!n.has_limits()) return {};
  const Val x = n.input(0), given = n.input(1);
  Val indices;
  if (n.node.op == "GatherND") {
    need(given.dim(-1).is_constant(), "the length of its tuples of indices is not known");
    const int64_t first = n.attribute<int64_t>("batch_dims", 0);
    const Dims lengths = part(x.shape(), first, first + given.dim(-1).integer());
    indices = given + cast(given < 0, DType::Int64) * sizes(lengths);
  } else {
    indices = wrapped(given, x.dim(from_front(n.integer("axis"), x.rank())));
  }
  return n.again(Vals{x, indices->constant ? indices : maximum(indices, 0)} +
                 part(n.operands(), 2));
}

/// In a volume of one layer, only zero padding between the corners tells the depths apart.
Vals sample_only_layer(Rewrite& n) {
  const Val x = n.input(0), grid = n.input(1);
  if (x.rank() != 5 || x.dim(2) != 1 || n.text("mode") == "cubic" ||
      (n.text("padding_mode") == "zeros" && n.integer("align_corners") == 0))
    return {};
  const Val points =
      reshape(slice(grid, 4, 0, 2), {grid.dim(0), grid.dim(1) * grid.dim(2), grid.dim(3), 2});
  const Val y = op("GridSample", {squeeze(x, 2), points}, n.node.attributes);
  return {reshape(y, part(x.shape(), 0, 2) + part(grid.shape(), 1, 4))};
}

Vals negative(Rewrite& n) { return {n.any_rank(0) * -1}; }

Vals magnitude(Rewrite& n) {
  const Val x = n.any_rank(0);
  return is_float(x.dtype()) ? Vals{} : Vals{maximum(x, x * -1)};
}

Vals sign(Rewrite& n) {
  const Val x = n.any_rank(0);
  return {is_float(x.dtype()) ? where(x > 0, 1, where(x < 0, -1, x)) : minimum(maximum(x, -1), 1)};
}

Vals either(Rewrite& n) {
  const Val a = n.any_rank(0), b = n.any_rank(1);
  return {(a | b) & ~(a & b)};
}

Vals without_plain_reduction(Rewrite& n) {
  if (!n.has("reduction") || n.text("reduction") != "none") return {};
  const Vals results = n.again(n.operands());
  results[0]->producer->attributes.erase("reduction");
  return results;
}

}  // namespace

void add_form_rules(Rules& rules) {
  rules.formula({"LogSoftmax"}, log_softmax);
  rules.formula({"ReduceLogSumExp"}, log_sum_exp);
  rules.formula(kReductions, reduce_scalar);
  rules.formula({"ArgMax", "ArgMin", "TopK"}, search_rows);
  rules.formula({"MatMul"}, product_of_matrices);
  rules.formula({"Gemm"}, with_zero_bias);
  rules.formula({"GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool"}, global_pool);
  rules.formula({"Gather", "GatherElements", "GatherND", "ScatterElements"}, indices_from_start);
  rules.formula({"GridSample"}, sample_only_layer);
  rules.formula({"Neg"}, negative);
  rules.formula({"Abs"}, magnitude);
  rules.formula({"Sign"}, sign);
  rules.formula({"Xor"}, either);
  rules.formula({"ScatterND"}, without_plain_reduction);
}

}  // namespace onnxport::opset
