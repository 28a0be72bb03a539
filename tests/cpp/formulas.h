// Random formulas, each both as an expression and as plain arithmetic with Python's meaning.
#pragma once

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <random>

#include "dims/point.h"
#include "support/diagnostic.h"

namespace onnxport {

inline const std::array<std::string, 3> kSizeNames = {"a", "b", "c"};
using Sizes = std::array<int64_t, 3>;

inline Point point_at(const Sizes& sizes) {
  Point point;
  for (size_t i = 0; i < sizes.size(); ++i) point.set(kSizeNames[i], sizes[i]);
  return point;
}

struct Formula {
  Expr expr;
  /// NaN where Python raises, or where the numbers outgrow any real size. A bool is 0 or 1.
  std::function<double(const Sizes&)> plain;
  std::string text;
};

class Formulas {
 public:
  explicit Formulas(uint64_t seed) : random_(seed) {}

  int64_t between(int64_t low, int64_t high) { return low + random_() % (high - low + 1); }
  Sizes sizes(int64_t high) { return {between(0, high), between(0, high), between(0, high)}; }

  /// Only what a shape string may hold.
  Formula axis(int depth) {
    if (depth == 0) return leaf();
    const Formula x = axis(depth - 1);
    return between(0, 3) == 0 ? quotient(x, constant(between(2, 12)))
                              : ring(x, axis(between(0, depth - 1)));
  }

  Formula integer(int depth) {
    if (depth == 0) return leaf();
    const int64_t choice = between(0, 11);
    if (choice == 0) return rounded(real(depth - 1));
    const Formula x = integer(depth - 1), y = integer(between(0, depth - 1));
    const Formula divisor = y.expr == 0 || between(0, 3) > 0 ? constant(between(2, 12)) : y;
    switch (choice) {
      case 1:
      case 2: return quotient(x, divisor);
      case 3:
        return binary("({} % {})", x, divisor, floor_mod,
                      [](double p, double q) { return p - q * std::floor(p / q); });
      case 4:
        return binary("ceil({} / {})", x, divisor, ceil_div,
                      [](double p, double q) { return std::ceil(p / q); });
      case 5: return extreme(x, y);
      case 6: return choose(condition(depth - 1), x, y);
      default: return ring(x, y);
    }
  }

  Formula real(int depth) {
    static constexpr std::array kConstants = {0.5, 0.25, 1.5, 2.0, -0.5, 0.1, 0.7, 1 / 3.0, 14.0};
    const double value = kConstants[random_() % kConstants.size()];
    const Formula scale{Expr::real(value), [=](const Sizes&) { return value; },
                        fmt::format("{}", value)};
    if (depth == 0) return binary("({} * {})", leaf(), scale, operator*, std::multiplies());
    const Formula x = between(0, 1) == 0
                          ? real(depth - 1)
                          : unary("float({})", integer(depth - 1), to_real, std::identity());
    const Formula y = between(0, 1) == 0 ? scale : integer(between(0, depth - 1));
    switch (between(0, 6)) {
      case 0:
      case 1: return binary("({} / {})", x, y, true_div, std::divides());
      case 2: return extreme(x, y);
      case 3:
        return unary(
            "sqrt(abs({}))", x, [](Expr e) { return call("sqrt", abs(e)); },
            [](double p) { return std::sqrt(std::abs(p)); });
      default: return ring(x, y);
    }
  }

  Formula condition(int depth) {
    const int64_t choice = between(0, depth > 0 ? 9 : 6);
    if (choice == 7)
      return unary("(not {})", condition(depth - 1), [](Cond c) { return !c; }, std::logical_not());
    if (choice > 7) {
      const Formula x = condition(depth - 1), y = condition(depth - 1);
      return choice == 8 ? binary("({} and {})", x, y, operator&, std::logical_and())
                         : binary("({} or {})", x, y, operator|, std::logical_or());
    }
    const Formula x = between(0, 4) == 0 ? real(depth) : integer(depth),
                  y = integer(between(0, depth));
    switch (choice) {
      case 0: return binary("({} != {})", x, y, ne, std::not_equal_to());
      case 1: return binary("({} < {})", x, y, lt, std::less());
      case 2: return binary("({} <= {})", x, y, le, std::less_equal());
      case 3: return binary("({} > {})", x, y, gt, std::greater());
      case 4: return binary("({} >= {})", x, y, ge, std::greater_equal());
      default: return binary("({} == {})", x, y, eq, std::equal_to());
    }
  }

  /// Draws again when a formula has no value at any size, as `a // (b - b)` has none.
  Formula draw(Formula (Formulas::*kind)(int), int depth) {
    for (;;) {
      try {
        return (this->*kind)(depth);
      } catch (const Error& error) {
        if (error.diagnostic.code != "division-by-zero" && error.diagnostic.code != "size-overflow")
          throw;
      }
    }
  }

 private:
  static double checked(double value) { return std::abs(value) < 0x1p36 ? value : NAN; }

  static Formula unary(fmt::format_string<const std::string&> form, const Formula& x,
                       Expr (*symbolic)(Expr), const std::function<double(double)>& plain) {
    const auto compute = [=, inner = x.plain](const Sizes& sizes) {
      const double p = inner(sizes);
      return std::isnan(p) ? NAN : checked(plain(p));
    };
    return {symbolic(x.expr), compute, fmt::format(form, x.text)};
  }

  static Formula binary(fmt::format_string<const std::string&, const std::string&> form,
                        const Formula& x, const Formula& y, Expr (*symbolic)(Expr, Expr),
                        const std::function<double(double, double)>& plain) {
    const auto compute = [=, left = x.plain, right = y.plain](const Sizes& sizes) {
      const double p = left(sizes), q = right(sizes);
      return std::isnan(p) || std::isnan(q) ? NAN : checked(plain(p, q));
    };
    return {symbolic(x.expr, y.expr), compute, fmt::format(form, x.text, y.text)};
  }

  static Formula constant(int64_t value) {
    return {value, [=](const Sizes&) { return value; }, std::to_string(value)};
  }

  static Formula quotient(const Formula& x, const Formula& y) {
    return binary("({} // {})", x, y, floor_div,
                  [](double p, double q) { return std::floor(p / q); });
  }

  static Formula choose(const Formula& cond, const Formula& x, const Formula& y) {
    const auto compute = [test = cond.plain, left = x.plain, right = y.plain](const Sizes& sizes) {
      const double holds = test(sizes);
      return std::isnan(holds) ? NAN : (holds != 0 ? left : right)(sizes);
    };
    return {select(cond.expr, x.expr, y.expr), compute,
            fmt::format("({} if {} else {})", x.text, cond.text, y.text)};
  }

  Formula leaf() {
    if (between(0, 2) == 0) return constant(between(-4, 16));
    const size_t i = random_() % kSizeNames.size();
    return {Expr::symbol(kSizeNames[i]), [=](const Sizes& sizes) { return sizes[i]; },
            kSizeNames[i]};
  }

  Formula ring(const Formula& x, const Formula& y) {
    switch (between(0, 2)) {
      case 0: return binary("({} + {})", x, y, operator+, std::plus());
      case 1: return binary("({} - {})", x, y, operator-, std::minus());
      default: return binary("({} * {})", x, y, operator*, std::multiplies());
    }
  }

  Formula extreme(const Formula& x, const Formula& y) {
    return between(0, 1) == 0
               ? binary("max({}, {})", x, y, max, [](double p, double q) { return std::max(p, q); })
               : binary("min({}, {})", x, y, min,
                        [](double p, double q) { return std::min(p, q); });
  }

  Formula rounded(const Formula& x) {
    switch (between(0, 3)) {
      case 0: return unary("floor({})", x, floor, [](double p) { return std::floor(p); });
      case 1: return unary("ceil({})", x, ceil, [](double p) { return std::ceil(p); });
      case 2: return unary("int({})", x, trunc, [](double p) { return std::trunc(p); });
      default: return unary("round({})", x, round, [](double p) { return std::nearbyint(p); });
    }
  }

  std::mt19937_64 random_;
};

}  // namespace onnxport
