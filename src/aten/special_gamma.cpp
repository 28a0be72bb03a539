// The gamma function's relatives.
#include <cmath>

#include "aten/movement.h"
#include "aten/special.h"
#include "aten/table.h"
#include "ops/loop.h"

namespace onnxport {
namespace special {
namespace {

/// Stirling's series has twelve digits this far from 0.
constexpr int kShift = 10;

/// pi * x, less whole half turns, so that the poles are met exactly.
Val reflection_angle(Val x) { return (x - op("Round", {x})) * pi; }

Val digamma(Val x) {
  x = wide(x);
  const Val mirrored = x < 0, near = where(mirrored, 1 - x, x), z = near + kShift;
  Val y =
      log(z) - 0.5 / z - polynomial(1 / (z * z), {0, 1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240});
  for (int i = 1; i < kShift; ++i) y = y - 1 / (near + i);
  // Where would lose the sign of a zero.
  const Val angle = reflection_angle(x), reflected = y - 1 / near - pi * cos(angle) / sin(angle);
  return where(mirrored, where(equal(angle, 0), kNaN, reflected), y - 1 / x);
}

Val multivariate_lgamma(Val x, int64_t order) {
  const Val terms = lgamma(unsqueeze(wide(x), -1) - wide(arange(order)) * 0.5);
  return reduce("ReduceSum", terms, {-1}, false) +
         static_cast<double>(order * (order - 1)) * std::log(pi) / 4;
}

/// The sum of (q + k) ** -s over k, for positive q, by the formula of Euler and Maclaurin.
Val power_sum(Val s, Val q) {
  const Val z = q + kShift, last = op("Pow", {z, -s});
  Val sum = op("Pow", {z, 1 - s}) / (s - 1) + last * 0.5, factor = last * s / z;
  int order = 1;
  for (const double weight : {1.0 / 12, -1.0 / 720, 1.0 / 30240, -1.0 / 1209600, 1.0 / 47900160}) {
    sum = sum + factor * weight;
    factor = factor * (s + order) / z * (s + (order + 1)) / z;
    order += 2;
  }
  for (int k = kShift - 1; k >= 0; --k) sum = sum + op("Pow", {q + k, -s});
  return sum;
}

Val zeta(Val s, Val q) {
  s = wide(s), q = wide(q);
  const Val whole = op("Floor", {q}), part = q - whole;
  // With a whole exponent, the terms below zero are a difference of two such sums.
  const Val sign = 1 - 2 * op("Mod", {s, scalar(2, s.dtype())}, {{"fmod", 1}});
  const Val below = sign * (power_sum(s, 1 - part) - power_sum(s, 1 - q));
  const Val negative = where(equal(s, op("Floor", {s})), power_sum(s, part) + below, kNaN);
  const Val y = where(q <= 0, where(equal(q, whole), kInfinity, negative), power_sum(s, q));
  return where(equal(s, 1), kInfinity, where(s < 1, kNaN, y));
}

Val polygamma(int64_t order, Val x) {
  if (order == 0) return digamma(x);
  const double scale = (order % 2 == 0 ? -1 : 1) * std::tgamma(static_cast<double>(order + 1));
  return zeta(scalar(order + 1, DType::Float64), x) * scale;
}

/// The shares of the gamma integral below and above `x`: a series for the first where that is the
/// smaller, and Legendre's continued fraction for the second. Both are summed from their far ends.
template <bool kUpper>
Val incomplete_gamma(Val a, Val x) {
  const Vals both = broadcast_all({wide(a), wide(x)});
  a = both[0], x = both[1];
  // Further from `a`, the weight is 0 and the sums do not matter.
  const Val matters = abs(x - a) < 40 * sqrt(a);
  const Dim count = most_of(where(matters, 9 * sqrt(a), 0)) + 100;
  const Val one = full(x.shape(), 1, DType::Float64);
  const Vals sums = repeat(count, {one, one}, [&](Val pass, const Vals& inner) {
    const Val k = wide(count - pass);
    return Vals{1 + inner[0] * x / (a + k), x - a + (2 * k - 1) + k * (a - k) / inner[1]};
  });
  const Val weight = exp(a * log(x) - x - lgamma(a)), is_below = (x < a + 1) | is_infinite(a);
  const Val smaller = where(op("Xor", {is_infinite(a), is_infinite(x)}), 0,
                            weight * where(is_below, sums[0] / a, 1 / sums[1]));
  const Val is_wanted = kUpper ? ~is_below : is_below;
  const Val y = where(is_wanted, smaller, 1 - smaller);
  return where((a < 0) | (x < 0), kNaN,
               where(equal(a, 0), where(x > 0, scalar(kUpper ? 0 : 1, DType::Float64), kNaN), y));
}

}  // namespace

Val lgamma(Val x) {
  x = wide(x);
  const Val mirrored = x < 0, near = where(mirrored, 1 - x, x), z = near + kShift;
  Val y = (z - 0.5) * log(z) - z + std::log(2 * pi) / 2 +
          polynomial(1 / (z * z), {1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680}) / z;
  for (int i = 0; i < kShift; ++i) y = y - log(near + i);
  const Val reflected = log(pi / abs(sin(reflection_angle(x)))) - y;
  const Val is_root = equal(x, 1) | equal(x, 2);
  return where(is_infinite(x), kInfinity, where(is_root, 0, where(mirrored, reflected, y)));
}

}  // namespace special

void add_special_gamma_lowerings(Table& table) {
  const auto formula = [&](std::string_view names, Lowering lowering) {
    table.add(names, std::move(lowering), Promote::Arithmetic);
  };
  formula("lgamma special_gammaln", special::lgamma);
  formula("mvlgamma special_multigammaln", special::multivariate_lgamma);
  formula("digamma special_digamma special_psi", special::digamma);
  formula("polygamma special_polygamma", special::polygamma);
  formula("polygamma_", +[](Val x, int64_t order) { return special::polygamma(order, x); });
  formula("special_zeta special_zeta.other_scalar special_zeta.self_scalar", special::zeta);
  formula("igamma special_gammainc", special::incomplete_gamma<false>);
  formula("igammac special_gammaincc", special::incomplete_gamma<true>);
}

}  // namespace onnxport
