#include "aten/numerics.h"

#include <cmath>

namespace onnxport {

std::optional<double> known_number(Val x) {
  if (!x->constant || x->constant->numel() != 1) return std::nullopt;
  return x->constant->numbers()[0];
}

Val is_infinite(Val x) {
  return is_float(x.dtype()) ? op("IsInf", {x}) : full(x.shape(), 0, DType::Bool);
}

Val has_sign_bit(Val x) {
  x = widened(x);
  return is_float(x.dtype()) ? (x < 0) | (1 / x < 0) : x < 0;
}

Val truncated(Val x) {
  return is_float(x.dtype()) ? op("Sign", {x}) * op("Floor", {op("Abs", {x})}) : x;
}

Val log_one_plus(Val x) {
  // Near 0 the sum drops digits of x, which a first-order term puts back.
  const Val sum = 1 + x, dropped = x - (sum - 1);
  return op("Log", {sum}) + where(op("Abs", {x}) < 0.5, dropped / sum, 0);
}

Val log_add_exp(Val a, Val b) {
  const Val gap = where(equal(a, b), 0, op("Abs", {a - b}));
  return maximum(a, b) + log_one_plus(op("Exp", {-gap}));
}

Val interpolated(Val start, Val end, Val weight) {
  // Measured from the nearer end, so that both ends are met exactly.
  const Val span = end - start;
  if (const auto known = known_number(weight))
    return std::abs(*known) < 0.5 ? start + weight * span : end - span * (1 - weight);
  const Val near_start = op("Abs", {weight}) < 0.5;
  return where(near_start, start, end) + where(near_start, weight, weight - 1) * span;
}

Val any(Val flags, const Ints& axes, bool keep_axes) {
  if (axes.empty()) return flags;
  // Of no elements, ONNX Runtime's maximum is the type's least value, and an error for bools.
  const DType counted = flags->elements && flags.numel() != 0 ? DType::Int32 : DType::UInt8;
  return cast(reduce("ReduceMax", cast(flags, counted), axes, keep_axes), DType::Bool);
}

Val extreme(Val x, const Ints& axes, bool keep_axes, bool largest) {
  if (axes.empty()) return x;
  const Val found = reduce(largest ? "ReduceMax" : "ReduceMin", widened(x), axes, keep_axes);
  if (!is_float(x.dtype()) || found->elements) return cast(found, x.dtype());
  // ONNX Runtime skips NaN or not, by its position.
  return cast(where(any(is_nan(x), axes, keep_axes), kNaN, found), x.dtype());
}

}  // namespace onnxport
