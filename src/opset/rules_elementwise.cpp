// Activations, comparisons and other operators that work element by element.
#include <cmath>
#include <numbers>

#include "aten/numerics.h"
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

/// Half floats are computed in float32 and rounded once.
template <Val (*function)(Rewrite&, Val)>
Vals real_function(Rewrite& n) {
  const Val x = n.any_rank(0);
  return {cast(function(n, full_precision(x)), x.dtype())};
}

/// The function of the first input times the second.
template <Val (*function)(Rewrite&, Val)>
Vals gated(Rewrite& n) {
  const Val x = n.any_rank(0);
  return {cast(function(n, full_precision(x)) * full_precision(n.any_rank(1)), x.dtype())};
}

Val gelu(Rewrite& n, Val x) {
  using std::numbers::pi, std::numbers::sqrt2;
  const Val bend = n.text("approximate") == "tanh"
                       ? op("Tanh", {(x + x * x * x * 0.044715) * std::sqrt(2 / pi)})
                       : op("Erf", {x / sqrt2});
  return x * (bend + 1) * 0.5;
}

Val swish(Rewrite& n, Val x) { return x * op("Sigmoid", {x * n.number("alpha")}); }
Val mish(Rewrite& /*n*/, Val x) { return x * op("Tanh", {op("Softplus", {x})}); }
Val hard_swish(Rewrite& /*n*/, Val x) {
  return x * op("HardSigmoid", {x}, {{"alpha", 1.0 / 6}, {"beta", 0.5}});
}
Val celu(Rewrite& n, Val x) {
  const double alpha = n.number("alpha");
  if (alpha > 0) return op("Elu", {x / alpha}) * alpha;
  return where(x > 0, x, (op("Exp", {x / alpha}) - 1) * alpha);
}
Val thresholded_relu(Rewrite& n, Val x) { return where(x > n.number("alpha"), x, 0); }
Val log1p(Rewrite& /*n*/, Val x) { return log_one_plus(x); }
/// Tanh keeps the digits that subtracting 1 would lose near zero.
Val expm1(Rewrite& /*n*/, Val x) { return op("Tanh", {x * 0.5}) * (op("Exp", {x}) + 1); }

Val round(Rewrite& /*n*/, Val x) {
  const Val low = op("Floor", {x}), rest = x - low;
  const Val is_odd = op("Floor", {low * 0.5}) * 2 < low;
  return low + cast((rest > 0.5) | (is_odd & ~(rest < 0.5)), x.dtype());
}

Vals is_inf(Rewrite& n) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  const Val x = cast(n.any_rank(0), DType::Float64);
  return {(x > (n.integer("detect_positive") != 0 ? kLargest : kInfinity)) |
          (x < (n.integer("detect_negative") != 0 ? -kLargest : -kInfinity))};
}

Val is_number(Val x) { return (x > 0) | (x < 1); }
Vals is_not_a_number(Rewrite& n) { return {~is_number(n.any_rank(0))}; }

Vals equal_floats(Rewrite& n) {
  const Val a = n.any_rank(0), b = n.any_rank(1);
  if (!is_float(a.dtype())) return {};
  return {~((a < b) | (a > b)) & is_number(a) & is_number(b)};
}

Vals or_equal(Rewrite& n) {
  const bool is_less = n.node.op == "LessOrEqual";
  const Val low = n.any_rank(is_less ? 0 : 1), high = n.any_rank(is_less ? 1 : 0);
  return {is_float(low.dtype()) ? (low < high) | equal(low, high) : ~(high < low)};
}

Vals clip(Rewrite& n) {
  Val y = n.any_rank(0);
  if (n.operand(1)) y = maximum(y, n.any_rank(1));
  if (n.operand(2)) y = minimum(y, n.any_rank(2));
  return {y};
}

/// Its bounds were float32 numbers, even when left out.
Vals older_clip(Rewrite& n) {
  need(n.predates(11) || n.operand(0).dtype() != DType::Float64, "its input is float64");
  const Val low = n.operand(1), high = n.operand(2);
  if (low && high && low->constant && high->constant)
    need(low->constant->numbers() <= high->constant->numbers(), "its bounds cross");
  return {};
}

/// Max and its kin did not broadcast before opset 8.
Vals same_shapes(Rewrite& n) {
  const auto is_alike = [&](const Value* x) {
    return x->type.ranked && x->type == n.node.inputs[0]->type;
  };
  if (n.predates(8) || std::ranges::all_of(n.node.inputs, is_alike)) return {};
  const Vals inputs =
      mapped(iota(0, std::ssize(n.node.inputs)), [&](int64_t i) { return n.input(i); });
  Val ones = scalar(1, inputs[0].dtype());
  for (const Val x : inputs) ones = ones * full(x.shape(), 1, x.dtype());
  const Vals results = n.again(mapped(inputs, [&](Val x) { return x * ones; }));
  results[0]->producer->opset = 7;
  return results;
}

Vals power(Rewrite& n) {
  const Val base = n.any_rank(0), exponent = n.any_rank(1);
  if (base.dtype() == exponent.dtype() && is_float(base.dtype())) return {};
  need(base.dtype() != DType::Int64, "float64 does not hold every power of an int64");
  return {
      cast(op("Pow", {cast(base, DType::Float64), cast(exponent, DType::Float64)}), base.dtype())};
}

Vals cast_like(Rewrite& n) {
  Attributes attributes = n.node.attributes;
  const DType dtype = n.any_rank(1).dtype();
  attributes["to"] = static_cast<int64_t>(dtype);
  const Val y = n.opaque("Cast", {n.operand(0)}, attributes, dtype);
  y->producer->opset = n.node.opset;
  return {y};
}

/// How to round and saturate matters only for 8-bit floats.
Vals cast_options(Rewrite& n) {
  const DType dtype = n.node.outputs[0]->type.dtype;
  if (is_plain(dtype)) n.node.attributes.erase("saturate"), n.node.attributes.erase("round_mode");
  const bool lacks_infinity = dtype == DType::Float8E4M3FNUZ || dtype == DType::Float8E5M2FNUZ;
  need(!lacks_infinity || n.node.opset < 24 || n.integer("saturate") == 0,
       "infinity saturates from opset 24 on, and became NaN before");
  return {};
}

}  // namespace

void add_elementwise_rules(Rules& rules) {
  rules.formula({"Celu"}, real_function<celu>);
  rules.formula({"Expm1"}, real_function<expm1>);
  rules.formula({"Gelu"}, real_function<gelu>);
  rules.formula({"HardSwish"}, real_function<hard_swish>);
  rules.formula({"Log1p"}, real_function<log1p>);
  rules.formula({"Mish"}, real_function<mish>);
  rules.formula({"Round"}, real_function<round>);
  rules.formula({"Swish"}, real_function<swish>);
  rules.formula({"ThresholdedRelu"}, real_function<thresholded_relu>);
  rules.formula({"GeGLU"}, gated<gelu>);
  rules.formula({"SwiGLU"}, gated<swish>);
  rules.formula({"IsInf"}, is_inf);
  rules.formula({"IsNaN"}, is_not_a_number);
  rules.formula({"Equal"}, equal_floats);
  rules.formula({"GreaterOrEqual", "LessOrEqual"}, or_equal);
  rules.formula({"Clip"}, clip);
  rules.down({"Clip"}, 11, older_clip);
  rules.down({"Max", "Mean", "Min", "Sum"}, 8, same_shapes);
  rules.formula({"Pow"}, power);
  rules.formula({"CastLike"}, cast_like);
  for (const int since : {19, 24}) rules.down({"Cast", "CastLike"}, since, cast_options);
  rules.up({"Cast", "CastLike"}, 24, cast_options);
}

}  // namespace onnxport::opset
