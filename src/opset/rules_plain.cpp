// Common operators from plainer ones, for runtimes that lack them or some of their forms.
#include <cmath>

#include "opset/rules.h"

namespace onnxport::opset {
namespace {

/// Floats only, and computed in float32 at least.
template <Val (*function)(Rewrite&, Val)>
Vals of_floats(Rewrite& n) {
  const Val x = n.any_rank(0);
  if (!n.has_limits() || !is_float(x.dtype())) return {};
  return {cast(function(n, full_precision(x)), x.dtype())};
}

Val relu(Rewrite& /*n*/, Val x) { return maximum(x, 0); }
Val leaky_relu(Rewrite& n, Val x) { return maximum(x, 0) + minimum(x, 0) * n.number("alpha"); }
Val elu(Rewrite& n, Val x) {
  return maximum(x, 0) + (op("Exp", {minimum(x, 0)}) - 1) * n.number("alpha");
}
Val selu(Rewrite& n, Val x) { return elu(n, x) * n.number("gamma"); }
Val sigmoid(Rewrite& /*n*/, Val x) { return 1 / (op("Exp", {x * -1}) + 1); }
Val softsign(Rewrite& /*n*/, Val x) { return x / (op("Abs", {x}) + 1); }
Val hard_sigmoid(Rewrite& n, Val x) {
  return minimum(maximum(x * n.number("alpha") + n.number("beta"), 0), 1);
}
Val reciprocal(Rewrite& /*n*/, Val x) { return 1 / x; }
Val ceiling(Rewrite& /*n*/, Val x) { return op("Floor", {x * -1}) * -1; }

Val softmax(Rewrite& n, Val x) {
  const Ints axis = {from_front(n.integer("axis"), n.input(0).rank())};
  const Val powers = op("Exp", {x - reduce("ReduceMax", x, axis, true)});
  return powers / reduce("ReduceSum", powers, axis, true);
}

Vals on_last_axis(Rewrite& n) {
  if (!n.has_limits()) return {};
  const Val x = n.input(0);
  const int64_t axis = from_front(n.integer("axis"), x.rank());
  if (axis == x.rank() - 1) return {};
  return {transpose(op(n.node.op, {transpose(x, axis, -1)}, {{"axis", x.rank() - 1}}), axis, -1)};
}

Val instance_norm(Rewrite& n, Val x) {
  const Ints space = iota(2, n.input(0).rank());
  const auto parameter = [&](size_t i) { return along(cast(n.input(i), x.dtype()), 1, x.rank()); };
  const Val centred = x - reduce("ReduceMean", x, space, true);
  const Val variance = reduce("ReduceMean", centred * centred, space, true);
  return centred / op("Sqrt", {variance + n.number("epsilon")}) * parameter(1) + parameter(2);
}

/// Only a power of two divides and multiplies with no rounding.
Vals remainder_by_power_of_two(Rewrite& n) {
  const Val a = n.any_rank(0), b = n.any_rank(1);
  const auto is_power = [](double number) {
    int exponent = 0;
    return std::abs(std::frexp(number, &exponent)) == 0.5 && exponent > 0;
  };
  if (!is_float(a.dtype()) || n.integer("fmod") == 0 || !b->constant ||
      !std::ranges::all_of(b->constant->numbers(), is_power))
    return {};
  const Val size = op("Abs", {a}), divisor = op("Abs", {b});
  const Val rest = size - op("Floor", {size / divisor}) * divisor;
  return {where(a < 0, rest * -1, rest)};
}

Vals smallest_by_largest(Rewrite& n) {
  if (n.attribute<int64_t>("largest", 1) != 0 || !is_float(n.any_rank(0).dtype())) return {};
  const Vals top = Builder::current().node("TopK", {n.input(0) * -1, n.input(1)},
                                           {{"axis", n.integer("axis")}}, 2);
  return {top[0] * -1, top[1]};
}

/// Constants are joined on, and negative pads cut.
Vals pad_by_concat(Rewrite& n) {
  if (!n.has_limits() || n.text("mode") != "constant") return {};
  Val y = n.input(0);
  const Val value = n.operand(2) ? reshape(n.input(2), {}) : scalar(0, y.dtype());
  const Ints axes = n.integers(3).value_or(iota(0, y.rank()));
  need(!n.operand(3) || n.integers(3), "its axes are not constant");
  const Dims pads = n.integers_in(n.input(1));
  const auto& known = n.node.inputs[1]->elements;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = from_front(axes[i], y.rank());
    const auto pad = [&](size_t k) {
      return known && known->at(k).is_constant() ? known->at(k) : pads.at(k);
    };
    const Dim before = pad(i), after = pad(axes.size() + i);
    need(before.is_constant() && after.is_constant(), "its pads are not constant");
    Vals parts = {y};
    if (before.integer() > 0)
      parts.insert(parts.begin(), expand(value, with(y.shape(), axis, before)));
    if (after.integer() > 0) parts.push_back(expand(value, with(y.shape(), axis, after)));
    y = concat(parts, axis);
    if (before.integer() < 0 || after.integer() < 0)
      y = slice(y, axis, max(-before, 0), after.integer() < 0 ? after : INT64_MAX);
  }
  return {y};
}

Vals split_evenly(Rewrite& n) {
  if (n.operand(1)) return {};
  const Val x = n.input(0);
  const int64_t axis = from_front(n.integer("axis"), x.rank());
  const Dim each = ceil_div(x.dim(axis), n.node.outputs.size());
  return mapped(iota(0, std::ssize(n.node.outputs)),
                [&](int64_t i) { return slice(x, axis, i * each, (i + 1) * each); });
}

Vals tile_by_expand(Rewrite& n) {
  Val y = n.input(0);
  const Dims repeats = n.sizes_in(n.input(1));
  for (const int64_t axis : iota(0, y.rank())) {
    if (repeats.at(axis) == 1) continue;
    const Dim outer = product(part(y.shape(), 0, axis)), inner = product(part(y.shape(), axis));
    y = reshape(expand(reshape(y, {outer, 1, inner}), {outer, repeats[axis], inner}),
                with(y.shape(), axis, y.dim(axis) * repeats[axis]));
  }
  return {y};
}

Vals by_reshape(Rewrite& n) {
  const auto axes = n.integers(1);
  if (!n.has_limits() || !axes) return {};
  const Val x = n.input(0);
  return {reshape(x, op(n.node.op, {x, ints(*axes)}).shape())};
}

/// The shape of a scalar is an empty tensor, which some runtimes cannot hold.
Vals scalar_by_squeeze(Rewrite& n) {
  if (n.integers(1) != Ints{}) return {};
  const Val x = n.input(0);
  return {x.rank() == 0 ? x : typed("Squeeze", {x, ints(iota(0, x.rank()))}, {}, {x.dtype()})};
}

}  // namespace

void add_plain_rules(Rules& rules) {
  rules.formula({"Relu"}, of_floats<relu>);
  rules.formula({"LeakyRelu"}, of_floats<leaky_relu>);
  rules.formula({"Elu"}, of_floats<elu>);
  rules.formula({"Selu"}, of_floats<selu>);
  rules.formula({"Sigmoid"}, of_floats<sigmoid>);
  rules.formula({"Softsign"}, of_floats<softsign>);
  rules.formula({"HardSigmoid"}, of_floats<hard_sigmoid>);
  rules.formula({"Reciprocal"}, of_floats<reciprocal>);
  rules.formula({"Ceil"}, of_floats<ceiling>);
  rules.formula({"Softmax"}, on_last_axis);
  rules.formula({"Softmax"}, of_floats<softmax>);
  rules.formula({"InstanceNormalization"}, of_floats<instance_norm>);
  rules.formula({"Mod"}, remainder_by_power_of_two);
  rules.formula({"TopK"}, smallest_by_largest);
  rules.formula({"Pad"}, pad_by_concat);
  rules.formula({"Split"}, split_evenly);
  rules.formula({"Tile"}, tile_by_expand);
  rules.formula({"Squeeze", "Unsqueeze"}, by_reshape);
  rules.formula({"Reshape"}, scalar_by_squeeze);
}

}  // namespace onnxport::opset
