// Arithmetic on two or more tensors, with Python's meaning of `//` and `%`.
#include <cmath>
#include <numbers>

#include "aten/movement.h"
#include "aten/numerics.h"
#include "aten/table.h"

namespace onnxport {
namespace {

using std::numbers::ln2;

Val add(Val a, Val b, Val alpha) { return a + alpha * b; }
Val sub(Val a, Val b, Val alpha) { return a - alpha * b; }
Val rsub(Val a, Val b, Val alpha) { return b - alpha * a; }
Val mul(Val a, Val b) { return a * b; }
Val divide(Val a, Val b) { return a / b; }

/// A size that divides integers may be 0 if there are none, and ONNX Runtime fails on that.
Val divisor_of(Val a, Val b) {
  if (is_float(a.dtype()) || b.rank() > 0 || !b->elements || prove(ne(b->elements->front(), 0)))
    return b;
  return where(scalar(facts().simplify(eq(a.numel(), 0)), DType::Bool), 1, b);
}

Val fmod(Val a, Val b) {
  // ONNX Runtime takes integers through a double.
  return is_float(a.dtype()) ? op("Mod", {a, b}, {{"fmod", 1}}) : a - a / divisor_of(a, b) * b;
}

/// Where rounding the quotient down and rounding it towards zero differ.
Val opposes(Val rest, Val divisor) {
  if (const auto known = known_number(divisor)) return *known > 0 ? rest < 0 : rest > 0;
  return ((rest < 0) & (divisor > 0)) | ((rest > 0) & (divisor < 0));
}

Val remainder(Val a, Val b) {
  if (!is_float(a.dtype())) return op("Mod", {a, divisor_of(a, b)});
  const Val rest = fmod(a, b);
  return where(opposes(rest, b), rest + b, rest);
}

Val floor_divide(Val a, Val b) {
  if (!is_float(a.dtype())) return (a - remainder(a, b)) / divisor_of(a, b);
  // floor(a / b) is one too large where the quotient rounds up to a whole number.
  const Val rest = fmod(a, b);
  const Val quotient = op("Round", {(a - rest) / b}) - cast(opposes(rest, b), a.dtype());
  return where(equal(b, 0), a / b, quotient);
}

Val rounded_divide(Val a, Val b, const std::optional<std::string>& mode) {
  if (mode == "floor") return floor_divide(a, b);
  return mode == "trunc" ? truncated(a / divisor_of(a, b)) : a / b;
}

Val repeated_product(Val x, int64_t count) {
  if (count < 2) return count == 1 ? x : full(x.shape(), 1, x.dtype());
  const Val half = repeated_product(x, count / 2);
  return count % 2 == 0 ? half * half : half * half * x;
}

/// ONNX Runtime's Pow rounds to a double, so exponents that can give more digits are multiplied
/// out.
Val integer_power(Val base, Val exponent) {
  const auto count = known_number(exponent);
  if (count >= 0.0 && exponent.rank() == 0)
    return repeated_product(base, exponent->elements->front().integer());
  Val product = scalar(1, base.dtype()), square = base;
  for (int bit = 1; bit < 64; bit *= 2, square = square * square)
    product = product * where(remainder(exponent, scalar(2 * bit, base.dtype())) < bit, 1, square);
  const Val rounded = where(equal(base, 0), 0, op("Pow", {base, exponent}));
  return where((exponent < 0) | (exponent >= 64), rounded, product);
}

Val pow(Val base, Val exponent) {
  if (!is_float(base.dtype())) return integer_power(base, exponent);
  const double known = exponent.rank() == 0 ? known_number(exponent).value_or(kNaN) : kNaN;
  if (known == 1) return base;
  if (known == 0.5) return op("Sqrt", {base});
  if (known == -0.5) return op("Reciprocal", {op("Sqrt", {base})});
  return op("Pow", {base, exponent});
}

Val addcmul(Val x, Val a, Val b, Val scale) { return x + scale * a * b; }
Val addcdiv(Val x, Val a, Val b, Val scale) { return x + scale * a / b; }

Val clamp(Val x, Val low, Val high) {
  const auto is_number = [](Val bound) {
    return bound && bound.rank() == 0 && !std::isnan(known_number(bound).value_or(kNaN));
  };
  // With a bound left out, Clip makes infinity finite; and it ignores a bound that is NaN.
  if (is_number(low) && is_number(high)) return op("Clip", {x, low, high});
  if (low) x = maximum(x, low);
  return high ? minimum(x, high) : x;
}

Val larger(Val a, Val b) { return maximum(a, b); }
Val smaller(Val a, Val b) { return minimum(a, b); }
Val or_else(Val x, Val if_nan) { return where(is_nan(x), if_nan, x); }
Val fmax(Val a, Val b) { return maximum(or_else(a, b), or_else(b, a)); }
Val fmin(Val a, Val b) { return minimum(or_else(a, b), or_else(b, a)); }

Val copysign(Val magnitude, Val sign) {
  // A product, because ONNX Runtime's Where loses the sign of a zero.
  return op("Abs", {magnitude}) * where(has_sign_bit(sign), scalar(-1, sign.dtype()), 1);
}

/// a / b, but 1 for two zeros or two infinities.
Val ratio(Val a, Val b) { return where(equal(a, b), 1, a / b); }

Val atan2(Val y, Val x) {
  const Val slope = ratio(op("Abs", {y}), op("Abs", {x}));
  const Val angle = op("Atan", {where(equal(y, 0) & ~is_nan(x), 0, slope)});
  return copysign(where(has_sign_bit(x), std::numbers::pi - angle, angle), y);
}

Val hypot(Val a, Val b) {
  const Val x = op("Abs", {a}), y = op("Abs", {b});
  const Val longer = maximum(x, y), slope = ratio(minimum(x, y), longer);
  return where(is_infinite(a) | is_infinite(b), kInfinity,
               longer * op("Sqrt", {1 + slope * slope}));
}

Val times_logarithm(Val x, Val y, Val logarithm) {
  return where(equal(x, 0) & ~is_nan(y), 0, x * logarithm);
}
Val xlogy(Val x, Val y) { return times_logarithm(x, y, op("Log", {y})); }
Val xlog1py(Val x, Val y) { return times_logarithm(x, y, log_one_plus(y)); }

Val ldexp(Val x, Val exponent) { return x * pow(scalar(2, x.dtype()), exponent); }
Val heaviside(Val x, Val at_zero) { return where(equal(x, 0), at_zero, cast(x > 0, x.dtype())); }

Val cross(Val a, Val b, std::optional<int64_t> chosen) {
  int64_t axis = chosen.value_or(0);
  while (!chosen && axis < a.rank() - 1 && !decide(eq(a.dim(axis), 3))) ++axis;
  const auto turned = [&](Val x, const Ints& order) { return gather(x, axis, ints(order)); };
  return turned(a, {1, 2, 0}) * turned(b, {2, 0, 1}) - turned(a, {2, 0, 1}) * turned(b, {1, 2, 0});
}

Val kron(Val a, Val b) {
  a = with_rank(a, b.rank()), b = with_rank(b, a.rank());
  Dims outer, inner, shape;
  for (const int64_t axis : iota(0, a.rank())) {
    outer = outer + Dims{a.dim(axis), 1};
    inner = inner + Dims{1, b.dim(axis)};
    shape.push_back(a.dim(axis) * b.dim(axis));
  }
  return reshape(reshape(a, outer) * reshape(b, inner), shape);
}

}  // namespace

void add_arithmetic_lowerings(Table& table) {
  const auto formula = [&](std::string_view names, Lowering lowering) {
    table.add(names, std::move(lowering), Promote::Arithmetic);
  };
  formula("add.Tensor add.Scalar", add);
  formula("sub.Tensor sub.Scalar subtract.Tensor subtract.Scalar", sub);
  formula("rsub.Tensor rsub.Scalar", rsub);
  formula("mul.Tensor mul.Scalar multiply.Tensor multiply.Scalar", mul);
  formula("div.Tensor div.Scalar divide.Tensor divide.Scalar", divide);
  formula("true_divide.Tensor true_divide.Scalar", divide);
  formula("div.Tensor_mode div.Scalar_mode divide.Tensor_mode divide.Scalar_mode", rounded_divide);
  formula("floor_divide floor_divide.Scalar", floor_divide);
  formula("remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", remainder);
  formula("fmod.Tensor fmod.Scalar", fmod);
  formula("pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar", pow);
  formula("float_power.Tensor_Tensor float_power.Tensor_Scalar float_power.Scalar", pow);
  formula("lerp.Scalar lerp.Tensor", interpolated);
  formula("addcmul", addcmul);
  formula("addcdiv", addcdiv);
  formula("clamp clamp.Tensor clip clip.Tensor", clamp);
  formula("maximum max.other clamp_min clamp_min.Tensor", larger);
  formula("minimum min.other clamp_max clamp_max.Tensor", smaller);
  formula("fmax", fmax);
  formula("fmin", fmin);
  formula("copysign.Tensor copysign.Scalar", copysign);
  formula("atan2 arctan2", atan2);
  formula("hypot", hypot);
  formula("logaddexp", log_add_exp);
  formula("xlogy.Tensor xlogy.Scalar_Other xlogy.Scalar_Self", xlogy);
  formula("special_xlogy special_xlogy.other_scalar special_xlogy.self_scalar", xlogy);
  formula("special_xlog1py special_xlog1py.other_scalar special_xlog1py.self_scalar", xlog1py);
  formula("ldexp.Tensor", ldexp);
  formula("heaviside", heaviside);
  formula("linalg_cross cross", cross);
  formula("logaddexp2", +[](Val a, Val b) { return log_add_exp(a * ln2, b * ln2) / ln2; });
  formula("kron", kron);
}

}  // namespace onnxport
