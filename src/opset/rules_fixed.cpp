// Formulas that need fixed sizes or constant arguments, for runtimes with few operators.
#include <cfloat>
#include <cmath>

#include "opset/rules.h"

namespace onnxport::opset {
namespace {

constexpr size_t kMostSlices = 512;
constexpr double kHighestPower = 64;

bool is_fixed(Val x) { return std::ranges::all_of(x.shape(), &Expr::is_constant); }

/// One slice for each run of neighbours.
Vals gather_by_slices(Rewrite& n) {
  if (!n.has_limits() || !n.integers(1) || !is_fixed(n.input(0))) return {};
  const Val x = n.input(0);
  const int64_t axis = from_front(n.integer("axis"), x.rank()), size = x.dim(axis).integer();
  std::vector<std::pair<int64_t, int64_t>> runs;
  for (const int64_t index : n.integers(1).value_or(Ints{})) {
    const int64_t position = from_front(index, size);
    if (runs.empty() || runs.back().second != position) runs.emplace_back(position, position);
    ++runs.back().second;
  }
  need(!runs.empty() && runs.size() <= kMostSlices, "it would take too many slices");
  const Vals parts = mapped(runs, [&](auto run) { return slice(x, axis, run.first, run.second); });
  return {reshape(parts.size() == 1 ? parts[0] : concat(parts, axis),
                  part(x.shape(), 0, axis) + n.input(1).shape() + part(x.shape(), axis + 1))};
}

/// Every `step`th entry is the first of a row of that length. The last row may be short.
Val every(Val x, int64_t axis, int64_t step) {
  const int64_t size = x.dim(axis).integer(), rows = size / step;
  if (step == 1) return x;
  if (size <= step) return slice(x, axis, 0, 1);
  const Val table =
      reshape(slice(x, axis, 0, rows * step),
              part(x.shape(), 0, axis) + Dims{rows, step} + part(x.shape(), axis + 1));
  const Val firsts = reshape(slice(table, axis + 1, 0, 1), with(x.shape(), axis, rows));
  return size % step == 0 ? firsts
                          : concat({firsts, slice(x, axis, rows * step, rows * step + 1)}, axis);
}

/// With axes that are stated, no steps, and whole axes to turn round.
Vals plain_slices(Rewrite& n) {
  const auto starts = n.integers(1);
  const TensorType& result = n.node.outputs[0]->type;
  if (!n.has_limits() || !starts || !is_fixed(n.input(0)) || !result.ranked ||
      !is_fixed(n.node.outputs[0]) || (n.operand(3) && !n.integers(3)) ||
      (n.operand(4) && !n.integers(4)))
    return {};
  const Ints ones(starts->size(), 1), steps = n.integers(4).value_or(ones),
                                      axes = n.integers(3).value_or(iota(0, std::ssize(ones)));
  if (n.operand(3) && steps == ones) return {};
  Val y = n.input(0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = from_front(axes[i], y.rank()), size = y.dim(axis).integer(),
                  count = result.shape.at(axis).integer(), start = starts->at(i);
    need(count > 0, "its result is empty");
    const int64_t step = std::clamp(steps.at(i), -size, size);
    int64_t first = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size - 1);
    if (step < 0) y = reversed(y, axis), first = size - 1 - first;
    y = every(slice(y, axis, first, std::min(first + count * std::abs(step), size)), axis,
              std::abs(step));
  }
  return {y};
}

/// The last factor gives 0 for a base of 0, without its logarithm, and NaN for a negative one.
Val fractional_power(Val x, double power) {
  if (power == 0.5) return op("Sqrt", {x});
  if (power < 0) return op("Exp", {op("Log", {x}) * power});
  return op("Exp", {op("Log", {maximum(x, double{FLT_MIN})}) * power}) *
         op("Sqrt", {op("Sign", {x})});
}

/// A whole power is taken by squaring, which is also right for a negative base.
Vals constant_power(Rewrite& n) {
  const Val x = n.any_rank(0), exponent = n.any_rank(1);
  if (!n.has_limits() || !is_float(x.dtype()) || !exponent->constant || exponent.numel() != 1)
    return {};
  const double power = exponent->constant->numbers().at(0);
  if (power != std::round(power) && x.dtype() == DType::Float32)
    return {fractional_power(with_rank(n.input(0), exponent.rank()), power)};
  if (power != std::round(power) || power == 0 || std::abs(power) > kHighestPower) return {};
  Val y, square = with_rank(n.input(0), exponent.rank());
  for (auto bits = static_cast<int>(std::abs(power)); bits > 0; bits /= 2, square = square * square)
    if (bits % 2 == 1) y = y ? y * square : square;
  return {power < 0 ? 1 / y : y};
}

/// log(1 + u) is 2 atanh(u / (2 + u)), which keeps the digits of a small u with no comparison.
Vals softplus_by_atanh(Rewrite& n) {
  const Val x = n.any_rank(0), u = op("Exp", {-op("Abs", {x})});
  return {op("Relu", {x}) + op("Atanh", {u / (u + 2)}) * 2};
}

Vals one_axis_at_a_time(Rewrite& n) {
  const Ints listed = n.integers(1).value_or(Ints{});
  if (!n.has_limits() || listed.size() < 2) return {};
  Val y = n.input(0);
  Ints axes = onnxport::axes_in(y, listed);
  std::ranges::sort(axes, std::greater());
  for (const int64_t axis : axes) y = reduce(n.node.op, y, {axis}, n.integer("keepdims") != 0);
  return {y};
}

/// The second is of size 1.
Vals sum_over_two_axes(Rewrite& n) {
  const Ints listed = n.integers(1).value_or(Ints{});
  if (!n.has_limits() || listed.size() != 1 || !is_fixed(n.input(0))) return {};
  const Val x = n.input(0);
  const int64_t axis = from_front(listed[0], x.rank());
  const Dims before = part(x.shape(), 0, axis), after = part(x.shape(), axis + 1);
  const Val sums =
      product(after) == 1
          ? reduce("ReduceSum", reshape(x, {1, product(before), x.dim(axis), 1}), {2, 3}, true)
          : reduce("ReduceSum", reshape(x, {product(before), x.dim(axis), 1, product(after)}),
                   {1, 2}, true);
  return {reshape(sums, before + (n.integer("keepdims") != 0 ? Dims{1} : Dims{}) + after)};
}

Vals norm_with_bias(Rewrite& n) {
  const Val scale = n.operand(1);
  if (!n.has_limits() || n.operand(2) || !scale->constant) return {};
  const Tensor zeros =
      Tensor::of(scale.dtype(), scale->constant->shape(), Ints(scale->constant->numel(), 0));
  return n.again({n.operand(0), scale, Builder::current().constant(zeros)});
}

/// The pads of a transposed convolution only cut its result.
Vals crop_afterwards(Rewrite& n) {
  const Ints pads = n.attribute("pads", Ints{});
  if (!n.has_limits() || n.has("output_shape") || pads == Ints(pads.size(), 0)) return {};
  Attributes attributes = n.node.attributes;
  attributes.erase("pads");
  Val y = op("ConvTranspose", n.operands(), attributes);
  for (int64_t axis = 2; axis < y.rank(); ++axis)
    y = slice(y, axis, pads.at(axis - 2), y.dim(axis) - pads.at(y.rank() + axis - 4));
  return {y};
}

}  // namespace

void add_fixed_rules(Rules& rules) {
  rules.formula({"Gather"}, gather_by_slices);
  rules.formula({"Slice"}, plain_slices);
  rules.formula({"Pow"}, constant_power);
  rules.formula({"Softplus"}, softplus_by_atanh);
  rules.formula({"ReduceMax", "ReduceMin"}, one_axis_at_a_time);
  rules.formula({"ReduceSum"}, sum_over_two_axes);
  rules.formula({"LayerNormalization"}, norm_with_bias);
  rules.formula({"ConvTranspose"}, crop_afterwards);
}

}  // namespace onnxport::opset
