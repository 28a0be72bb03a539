// The error function's relatives.
#include "aten/special.h"

#include <cmath>

#include "aten/table.h"
#include "ops/open.h"

namespace onnxport {
namespace special {
namespace {

/// Beyond this, 1 - erf(x) has few digits left, and Laplace's continued fraction converges fast.
constexpr double kTail = 1.5;

Val scaled_tail(Val x) {
  Val fraction = x;
  for (int term = 20; term > 0; --term) fraction = x + term * 0.5 / fraction;
  return std::numbers::inv_sqrtpi / fraction;
}

Val erfc(Val x) {
  x = full_precision(x);
  return where(x > kTail, exp(-(x * x)) * scaled_tail(x), 1 - op("Erf", {x}));
}

Val erfcx(Val x) {
  x = full_precision(x);
  return where(x > kTail, scaled_tail(x), exp(x * x) * (1 - op("Erf", {x})));
}

Val normal_cdf(Val x) { return erfc(full_precision(x) * -std::sqrt(0.5)) * 0.5; }

Val log_normal_cdf(Val x) {
  const Val t = full_precision(x) * std::sqrt(0.5);
  return where(t < 0, log(erfcx(-t) * 0.5) - t * t, log_one_plus(erfc(t) * -0.5));
}

/// The inverse of erf at `size`, which is not negative. `rest` is 1 - size with all its digits.
Val erf_root(Val size, Val rest) {
  // Winitzki's estimate has three digits, which each step of Halley's method triples.
  constexpr double kShape = 0.147;
  const Val logarithm = log(rest * (1 + size)), middle = 2 / (pi * kShape) + logarithm * 0.5;
  const Val far = sqrt(sqrt(middle * middle - logarithm / kShape) - middle);
  Val root = where(size < 0.05, size * (std::sqrt(pi) / 2), far);
  for (int round = 0; round < 2; ++round) {
    const Val excess = where(size < 0.5, op("Erf", {root}) - size, rest - erfc(root));
    const Val growth = exp(root * root * 0.5),
              step = excess * growth * growth * (std::sqrt(pi) / 2);
    root = root - step / (1 + root * step);
  }
  return where(equal(rest, 0), kInfinity, root);
}

Val erfinv(Val x) {
  x = full_precision(x);
  return erf_root(abs(x), 1 - abs(x)) * op("Sign", {x});
}

Val normal_quantile(Val p) {
  p = full_precision(p);
  const Val centered = 2 * p - 1;
  return erf_root(abs(centered), 2 * minimum(p, 1 - p)) * op("Sign", {centered}) *
         std::numbers::sqrt2;
}

Val entropy(Val x) { return where(x < 0, -kInfinity, where(equal(x, 0), 0, -x * log(x))); }

}  // namespace

Val polynomial(Val z, const Terms& terms) {
  Val sum = scalar(Expr::real(terms.back()), z.dtype());
  for (auto term = terms.rbegin() + 1; term != terms.rend(); ++term) sum = *term + sum * z;
  return sum;
}

Dim most_of(Val counts) {
  const Val all = concat({flatten(cast(counts, DType::Int64)), ints({0})}, 0);
  return number_in(reduce("ReduceMax", all, {0}, false));
}

}  // namespace special

void add_special_lowerings(Table& table) {
  table.add("erfc special_erfc", special::erfc, Promote::Arithmetic);
  table.add("special_erfcx", special::erfcx, Promote::Arithmetic);
  table.add("erfinv special_erfinv", special::erfinv, Promote::Arithmetic);
  table.add("special_ndtr", special::normal_cdf, Promote::Arithmetic);
  table.add("special_log_ndtr", special::log_normal_cdf, Promote::Arithmetic);
  table.add("special_ndtri", special::normal_quantile, Promote::Arithmetic);
  table.add("special_entr", special::entropy, Promote::Arithmetic);
}

}  // namespace onnxport
