// Reals are doubles, so they are never reordered. Where no rounding can occur they become integers.
#include <array>
#include <cmath>

#include "dims/node.h"
#include "dims/polynomial.h"
#include "support/diagnostic.h"

namespace onnxport {
namespace {

// Scaled by at most this, every size that fits in memory stays far below 2^53.
constexpr int64_t kLargestDenominator = 1 << 12;
constexpr double kLargestExact = 0x1p40;

std::optional<Fraction> checked(Dim numerator, int64_t denominator) {
  if (denominator > kLargestDenominator) return std::nullopt;
  return Fraction{numerator, denominator};
}

std::optional<Fraction> exact_constant(double value) {
  for (int64_t denominator = 1; denominator <= kLargestDenominator; denominator *= 2) {
    const double scaled = value * static_cast<double>(denominator);
    if (std::abs(scaled) < kLargestExact && scaled == std::floor(scaled))
      return Fraction{static_cast<int64_t>(scaled), denominator};
  }
  return std::nullopt;
}

/// `a` as a ratio of integers, if at most its last step rounds. Rounding one quotient of small
/// integers never crosses a whole number, so its floor is that of the exact ratio.
std::optional<std::pair<Dim, Dim>> as_ratio(Expr a) {
  if (const auto exact = exact_fraction(a)) return {{exact->numerator, exact->denominator}};
  if (a.kind() != Kind::RealDiv) return std::nullopt;
  const auto x = exact_fraction(a.arg(0)), y = exact_fraction(a.arg(1));
  if (!x || !y || y->numerator == 0) return std::nullopt;
  return {{x->numerator * y->denominator, y->numerator * x->denominator}};
}

/// The side of a square image, as models get it back from the number of its patches.
std::optional<Expr> whole_root(Expr a) {
  const auto exact = exact_fraction(a);
  const auto root = exact && exact->denominator == 1 ? exact_root(exact->numerator) : std::nullopt;
  return root ? std::optional(to_real(*root)) : std::nullopt;
}

Dim whole_number(double value) {
  if (!(std::abs(value) < 0x1p63))
    throw Error("size-overflow", "{} cannot become a 64-bit integer", value);
  return static_cast<int64_t>(value);
}

}  // namespace

std::optional<Fraction> exact_fraction(Expr a) {
  if (a.sort() != Sort::Real) return Fraction{to_number(a)};
  if (a.is_constant()) return exact_constant(a.number());
  if (a.kind() == Kind::ToReal) return Fraction{a.arg(0)};
  if (a.kind() != Kind::RealAdd && a.kind() != Kind::RealMul && a.kind() != Kind::RealDiv)
    return std::nullopt;
  const auto x = exact_fraction(a.arg(0));
  if (!x) return std::nullopt;
  if (a.kind() == Kind::RealDiv) {
    int exponent = 0;
    if (!a.arg(1).is_constant() || std::frexp(a.arg(1).number(), &exponent) != 0.5)
      return std::nullopt;
    return exact_fraction(a.arg(0) * Expr::real(1 / a.arg(1).number()));
  }
  const auto y = exact_fraction(a.arg(1));
  if (!y) return std::nullopt;
  if (a.kind() == Kind::RealMul)
    return checked(x->numerator * y->numerator, x->denominator * y->denominator);
  const int64_t common = std::max(x->denominator, y->denominator);
  return checked(
      x->numerator * (common / x->denominator) + y->numerator * (common / y->denominator), common);
}

Expr to_real(Expr a) {
  if (a.sort() == Sort::Real) return a;
  return a.is_constant() ? Expr::real(a.number()) : make(Kind::ToReal, Sort::Real, {to_number(a)});
}

Expr real_binary(Kind kind, Expr a, Expr b) {
  a = to_real(a);
  b = to_real(b);
  if (a.is_constant() && b.is_constant()) {
    const double x = a.number(), y = b.number();
    if (kind == Kind::RealAdd) return Expr::real(x + y);
    if (kind == Kind::RealMul) return Expr::real(x * y);
    return Expr::real(kind == Kind::RealDiv ? x / y : std::pow(x, y));
  }
  if (kind == Kind::RealPow && b == Expr::real(0.5))
    if (const auto root = whole_root(a)) return *root;
  const Expr one = Expr::real(1);
  if (kind == Kind::RealMul && a == one) return b;
  if (kind != Kind::RealAdd && b == one) return a;
  return make(kind, Sort::Real, {a, b});
}

Expr true_div(Expr a, Expr b) { return real_binary(Kind::RealDiv, a, b); }

Expr power(Expr base, Expr exponent) {
  if (any_real(base, exponent) || (exponent.is_constant() && exponent.integer() < 0))
    return real_binary(Kind::RealPow, base, exponent);
  if (exponent.is_constant() && exponent.integer() < 64)
    return product(Dims(exponent.integer(), base));
  return round(real_binary(Kind::RealPow, base, exponent));
}

Dim floor(Expr a) {
  if (a.sort() != Sort::Real) return to_number(a);
  if (a.is_constant()) return whole_number(std::floor(a.number()));
  if (const auto ratio = as_ratio(a)) return floor_div(ratio->first, ratio->second);
  return make(Kind::Floor, Sort::Int, {a});
}

Dim ceil(Expr a) {
  if (const auto ratio = as_ratio(a)) return ceil_div(ratio->first, ratio->second);
  return -floor(-a);
}

Dim trunc(Expr a) { return select(ge(a, 0), floor(a), ceil(a)); }

Dim round(Expr a) {
  const auto exact = exact_fraction(a);
  return exact && exact->denominator == 1 ? exact->numerator : floor(call("rint", a));
}

const RealFunction* find_function(std::string_view name) {
  static constexpr std::array kFunctions = {
      RealFunction{"sqrt", [](double x) { return std::sqrt(x); }, true},
      RealFunction{"exp", [](double x) { return std::exp(x); }, true},
      RealFunction{"log", [](double x) { return std::log(x); }, true},
      RealFunction{"log2", [](double x) { return std::log2(x); }, true},
      RealFunction{"log10", [](double x) { return std::log10(x); }, true},
      RealFunction{"tanh", [](double x) { return std::tanh(x); }, true},
      RealFunction{"rint", [](double x) { return std::nearbyint(x); }, true},
      RealFunction{"float32", [](double x) -> double { return static_cast<float>(x); }, true},
      RealFunction{"sin", [](double x) { return std::sin(x); }, false},
      RealFunction{"cos", [](double x) { return std::cos(x); }, false},
  };
  for (const RealFunction& function : kFunctions)
    if (function.name == name) return &function;
  return nullptr;
}

Expr call(std::string_view function, Expr a) {
  const RealFunction* found = find_function(function);
  if (found == nullptr) throw Error("internal", "`{}` is not a function of sizes", function);
  if (a.is_constant()) return Expr::real(found->apply(a.number()));
  if (function == "sqrt")
    if (const auto root = whole_root(a)) return *root;
  return intern({.kind = Kind::RealCall,
                 .sort = Sort::Real,
                 .name = std::string(function),
                 .args = {to_real(a)}});
}

}  // namespace onnxport
