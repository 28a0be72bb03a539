// Bessel functions of the orders 0 and 1, and Airy's: power series near 0, Hankel's series beyond.
#include <cmath>

#include "aten/special.h"
#include "aten/table.h"

namespace onnxport {
namespace special {
namespace {

/// 1 / (k! * gamma(order + k + 1)), each times `weight(k)`.
template <typename Weight>
Terms power_terms(double order, int count, Weight weight) {
  return mapped(iota(0, count), [&](int64_t i) {
    const auto k = static_cast<double>(i);
    return weight(i) / (std::tgamma(k + 1) * std::tgamma(order + k + 1));
  });
}
Terms power_terms(double order, int count) {
  return power_terms(order, count, [](int64_t) { return 1.0; });
}

Terms hankel_terms(double order, int count) {
  Terms terms = {1};
  for (int k = 1; k < count; ++k)
    terms.push_back(terms.back() * (4 * order * order - (2 * k - 1) * (2 * k - 1)) / (8 * k));
  return terms;
}

/// P * cos(x - phase) - Q * sin(x - phase), where P and Q are the even and odd halves of the
/// series.
Val wave(Val x, double order, double phase) {
  Terms halves[2];
  for (size_t k = 0; const double term : hankel_terms(order, 24)) halves[k++ % 2].push_back(term);
  const Val z = -1 / (x * x), p = polynomial(z, halves[0]), q = polynomial(z, halves[1]) / x;
  // The phase is taken out by the angle formulas, because a large x would absorb it.
  return cos(x) * (p * std::cos(phase) + q * std::sin(phase)) +
         sin(x) * (p * std::sin(phase) - q * std::cos(phase));
}

/// The series are in x * x / 4 for the modified functions, and in its negative for the others.
Val first_kind_near(Val x, int order, int sign, int count) {
  const Val sum = polynomial(x * x * (sign * 0.25), power_terms(order, count));
  return order == 0 ? sum : sum * x * 0.5;
}

/// What Y and K have in common near 0, which is 1 / x apart from them at order 1.
Val logarithmic_near(Val x, int order, int sign, int count) {
  const auto digamma = [](int64_t n) {
    double sum = -std::numbers::egamma;
    for (int64_t k = 1; k <= n; ++k) sum += 1 / static_cast<double>(k);
    return sum;
  };
  const Terms terms =
      power_terms(order, count, [&](int64_t k) { return (digamma(k) + digamma(k + order)) / 2; });
  const Val sum = polynomial(x * x * (sign * 0.25), terms);
  return log(x * 0.5) * first_kind_near(x, order, sign, count) - (order == 0 ? sum : sum * x * 0.5);
}

constexpr double kWaves = 12;

template <int kOrder>
Val bessel_j(Val x) {
  x = wide(x);
  const Val size = abs(x),
            far = wave(size, kOrder, (2 * kOrder + 1) * pi / 4) * sqrt(2 / pi / size);
  return where(size < kWaves, first_kind_near(x, kOrder, -1, 30),
               kOrder == 0 ? far : far * op("Sign", {x}));
}

template <int kOrder>
Val bessel_y(Val x) {
  x = wide(x);
  Val near = logarithmic_near(x, kOrder, -1, 30);
  if (kOrder == 1) near = where(equal(x, 0), -kInfinity, near - 1 / x);
  return where(x < kWaves, near * (2 / pi),
               wave(x, kOrder, (2 * kOrder + 3) * pi / 4) * sqrt(2 / pi / x));
}

template <int kOrder, bool kScaled>
Val bessel_i(Val x) {
  x = wide(x);
  const Val size = abs(x), near = first_kind_near(x, kOrder, 1, 32);
  Val far = polynomial(-1 / size, hankel_terms(kOrder, 18)) / sqrt(2 * pi * size);
  if (kOrder == 1) far = far * op("Sign", {x});
  return kScaled ? where(size < 16, near * exp(-size), far)
                 : where(size < 16, near, far * exp(size));
}

template <int kOrder, bool kScaled>
Val bessel_k(Val x) {
  x = wide(x);
  Val near = logarithmic_near(x, kOrder, 1, 14);
  near = kOrder == 0 ? -near : where(equal(x, 0), kInfinity, near + 1 / x);
  // Hankel's series has too few digits at 2. The trapezoid rule on the integral behind it has all.
  constexpr double kStep = 0.35;
  Val far = scalar(Expr::real(kOrder == 0 ? kStep : 0), DType::Float64);
  for (int k = 1; k < 18; ++k) {
    const double u = k * k * kStep * kStep, weight = 2 * kStep * std::exp(-u);
    const Val root = sqrt(1 + u / 2 / x);
    far = far + (kOrder == 0 ? weight / root : 2 * u * weight * root);
  }
  far = far / sqrt(2 * x);
  return kScaled ? where(x < 2, near * exp(x), far) : where(x < 2, near, far * exp(-x));
}

Val spherical_j0(Val x) {
  x = wide(x);
  return where(is_infinite(x), 0, where(equal(x, 0), 1, sin(x) / x));
}

Val airy(Val x) {
  x = wide(x);
  const Val cube = x * x * x / 9, root = sqrt(abs(x)), angle = abs(x) * root * (2.0 / 3);
  const Val near = polynomial(cube, power_terms(-1.0 / 3, 28)) / std::cbrt(9) -
                   x * polynomial(cube, power_terms(1.0 / 3, 28)) / std::cbrt(81);
  const Val fading = polynomial(1 / angle, hankel_terms(1.0 / 3, 17)) * exp(-angle) * 0.5;
  const Val far = where(x > 0, fading, wave(angle, 1.0 / 3, pi / 4)) / sqrt(pi * root);
  return where(is_infinite(x), kNaN, where((x > -7) & (x < 5.5), near, far));
}

}  // namespace
}  // namespace special

void add_special_bessel_lowerings(Table& table) {
  const auto formula = [&](std::string_view names, Lowering lowering) {
    table.add(names, std::move(lowering), Promote::Arithmetic);
  };
  formula("special_bessel_j0", special::bessel_j<0>);
  formula("special_bessel_j1", special::bessel_j<1>);
  formula("special_bessel_y0", special::bessel_y<0>);
  formula("special_bessel_y1", special::bessel_y<1>);
  formula("i0 special_i0 special_modified_bessel_i0", special::bessel_i<0, false>);
  formula("special_i1 special_modified_bessel_i1", special::bessel_i<1, false>);
  formula("special_i0e", special::bessel_i<0, true>);
  formula("special_i1e", special::bessel_i<1, true>);
  formula("special_modified_bessel_k0", special::bessel_k<0, false>);
  formula("special_modified_bessel_k1", special::bessel_k<1, false>);
  formula("special_scaled_modified_bessel_k0", special::bessel_k<0, true>);
  formula("special_scaled_modified_bessel_k1", special::bessel_k<1, true>);
  formula("special_spherical_bessel_j0", special::spherical_j0);
  formula("special_airy_ai", special::airy);
}

}  // namespace onnxport
