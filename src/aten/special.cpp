// The error function's relatives and the gamma function's, from their series.
#include <cmath>
#include <numbers>

#include "aten/numerics.h"
#include "aten/table.h"

namespace onnxport {
namespace {

using std::numbers::pi;

Val exp(Val x) { return op("Exp", {x}); }
Val log(Val x) { return op("Log", {x}); }
Val sqrt(Val x) { return op("Sqrt", {x}); }

Val erfc(Val x) {
  // 1 - erf(x) has no digits left in the tail, where Laplace's continued fraction converges fast.
  x = full_precision(x);
  Val fraction = x;
  for (int term = 20; term > 0; --term) fraction = x + term * 0.5 / fraction;
  const Val tail = exp(-(x * x)) * std::numbers::inv_sqrtpi / fraction;
  return where(x > 1.5, tail, 1 - float32_function("Erf", x));
}

Val normal_cdf(Val x) { return erfc(x * -std::sqrt(0.5)) * 0.5; }

Val erfinv(Val x) {
  // Winitzki's estimate has three digits, which one step of Halley's method triples.
  constexpr double kShape = 0.147;
  const Val size = op("Abs", {full_precision(x)}), rest = 1 - size;
  const Val logarithm = log(rest * (1 + size)), middle = 2 / (pi * kShape) + logarithm * 0.5;
  const Val far = sqrt(sqrt(middle * middle - logarithm / kShape) - middle);
  const Val guess = where(size < 0.05, size * (std::sqrt(pi) / 2), far);
  const Val excess = where(size < 0.5, float32_function("Erf", guess) - size, rest - erfc(guess));
  const Val step = excess * exp(guess * guess) * (std::sqrt(pi) / 2);
  const Val root = where(equal(size, 1), kInfinity, guess - step / (1 + guess * step));
  return root * cast(op("Sign", {x}), root.dtype());
}

/// Stirling's series has twelve digits this far from 0.
constexpr int kShift = 10;

/// terms[0] + terms[1] / z**2 + terms[2] / z**4 + ...
Val in_inverse_squares(Val z, const std::vector<double>& terms) {
  Val sum = scalar(Expr::real(terms.back()), z.dtype());
  for (auto term = terms.rbegin() + 1; term != terms.rend(); ++term) sum = *term + sum / (z * z);
  return sum;
}

/// pi * x, less whole half turns, so that the poles are met exactly.
Val reflection_angle(Val x) { return (x - op("Round", {x})) * pi; }

Val lgamma(Val x) {
  x = cast(x, DType::Float64);
  const Val mirrored = x < 0, near = where(mirrored, 1 - x, x), z = near + kShift;
  Val y = (z - 0.5) * log(z) - z + std::log(2 * pi) / 2 +
          in_inverse_squares(z, {1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680}) / z;
  for (int i = 0; i < kShift; ++i) y = y - log(near + i);
  const Val reflected = log(pi / op("Abs", {op("Sin", {reflection_angle(x)})})) - y;
  const Val is_root = equal(x, 1) | equal(x, 2);
  return where(is_infinite(x), kInfinity, where(is_root, 0, where(mirrored, reflected, y)));
}

Val digamma(Val x) {
  x = cast(x, DType::Float64);
  const Val mirrored = x < 0, near = where(mirrored, 1 - x, x), z = near + kShift;
  Val y = log(z) - 0.5 / z -
          in_inverse_squares(z, {1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240}) / (z * z);
  for (int i = 0; i < kShift; ++i) y = y - 1 / (i == 0 ? near : near + i);
  const Val angle = reflection_angle(x);
  const Val reflected = y - pi * op("Cos", {angle}) / op("Sin", {angle});
  return where(mirrored, where(equal(angle, 0), kNaN, reflected), y);
}

}  // namespace

void add_special_lowerings(Table& table) {
  table.add("erfc special_erfc", erfc, Promote::Arithmetic);
  table.add("special_ndtr", normal_cdf, Promote::Arithmetic);
  table.add("erfinv special_erfinv", erfinv, Promote::Arithmetic);
  table.add("lgamma special_gammaln", lgamma, Promote::Arithmetic);
  table.add("digamma special_digamma special_psi", digamma, Promote::Arithmetic);
}

}  // namespace onnxport
