#include "dims/bounds.h"

#include <cmath>

#include "dims/polynomial.h"
#include "support/lists.h"

namespace onnxport {
namespace {

constexpr double kInfinity = Interval::kInfinity;
constexpr double kExact = 0x1p53;

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }
Interval meet(Interval a, Interval b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }
Interval larger(Interval a, Interval b) {
  return {std::max(a.low, b.low), std::max(a.high, b.high)};
}
Interval smaller(Interval a, Interval b) {
  return {std::min(a.low, b.low), std::min(a.high, b.high)};
}
Interval point(double value) { return {value, value}; }
Interval floored(Interval a) { return {std::floor(a.low), std::floor(a.high)}; }
Interval verdict(bool always, bool never) { return {always ? 1.0 : 0.0, never ? 0.0 : 1.0}; }
Interval known_or_all(Interval a) {
  return std::isnan(a.low) || std::isnan(a.high) ? Interval{} : a;
}

/// Integers past 2^53 were rounded, so only their side of it is trusted.
Interval trusted(Interval a) {
  return {a.low <= -kExact ? -kInfinity : std::min(a.low, kExact - 1),
          a.high >= kExact ? kInfinity : std::max(a.high, 1 - kExact)};
}

/// For functions that are monotonic in each argument.
template <typename Function>
Interval corners(Interval a, Interval b, Function function) {
  Interval out{kInfinity, -kInfinity};
  for (const double x : {a.low, a.high})
    for (const double y : {b.low, b.high}) out = hull(out, known_or_all(point(function(x, y))));
  return out;
}

Interval add(Interval a, Interval b) { return known_or_all({a.low + b.low, a.high + b.high}); }

Interval multiply(Interval a, Interval b) {
  return corners(a, b, [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; });
}

Interval divide(Interval a, Interval b) {
  if (b.low < 0 && b.high >= 0) return {};
  if (b.low == 0) return a.low >= 0 ? Interval{0, kInfinity} : Interval{};
  return corners(a, b, [](double x, double y) { return std::isinf(y) ? 0 : x / y; });
}

Interval raise(Interval a, Interval b) {
  if (a.low < 0 && !(a.is_point() && b.is_point())) return {};
  return corners(a, b, [](double x, double y) { return std::pow(x, y); });
}

Interval apply(const RealFunction& function, Interval a) {
  if (!function.increasing && !a.is_point()) return {-1, 1};
  return known_or_all({function.apply(a.low), function.apply(a.high)});
}

}  // namespace

size_t Bounder::add(Expr e, int effort) {
  if (const auto found = slots_.find(e); found != slots_.end()) return found->second;
  Step step{e, mapped(e.args(), [&](Expr arg) { return add(arg); }), {}};
  if (e.kind() == Kind::Symbol)
    step.args = {size_t(std::ranges::find(symbols_, e) - symbols_.begin())};
  if (e.kind() == Kind::Sum && e.args().size() > 1 && effort > 0)
    step.relaxation = relax(e, effort - 1);
  steps_.push_back(std::move(step));
  return slots_[e] = steps_.size() - 1;
}

Bounder::Relaxation Bounder::relax(Expr sum, int effort) {
  using Form = Relaxation::Form;
  constexpr int64_t kSmall = 1 << 20;  // keeps the scaled coefficients from overflowing
  const auto is_small = [](int64_t n) { return -kSmall * kSmall < n && n < kSmall * kSmall; };
  if (!std::ranges::all_of(sum.coefficients(), is_small) || !is_small(sum.integer())) return {};
  for (size_t i = sum.args().size(); i-- > 0;) {
    const Dim atom = sum.arg(i);
    const int64_t k = sum.coefficients()[i];
    if (atom.kind() == Kind::Max || atom.kind() == Kind::Min) {
      const auto with = [&](size_t side) { return add(sum + k * (atom.arg(side) - atom), effort); };
      return {(atom.kind() == Kind::Max) == (k > 0) ? Form::Larger : Form::Smaller,
              {with(0), with(1)}};
    }
    if (atom.kind() == Kind::FloorDiv && atom.arg(1).is_constant() &&
        atom.arg(1).integer() < kSmall && std::abs(k) < kSmall) {
      const Dim c = atom.arg(1);  // c * (x // c) == x - remainder
      return {Form::Scaled,
              {add(c * (sum - k * atom) + k * atom.arg(0), effort)},
              c.number(),
              multiply(point(static_cast<double>(-k)), {0, c.number() - 1})};
    }
  }
  return relax_products(sum, effort);
}

Bounder::Relaxation Bounder::relax_products(Expr sum, int effort) {
  using Form = Relaxation::Form;
  for (const Dim monomial : sum.args()) {
    if (monomial.kind() != Kind::Product) continue;
    for (const Dim atom : monomial.args()) {
      if (atom.kind() != Kind::FloorDiv || atom.arg(1).is_constant()) continue;
      // d * (x // d) lies between x - d + 1 and x.
      const Dim x = atom.arg(0), d = atom.arg(1);
      const auto times = exact_quotient(Polynomial(sum).multiples_of(atom), d * atom);
      if (!times) continue;
      const Dim exact = sum + *times * (x - d * atom);
      return {Form::Between, {add(exact, effort), add(exact - *times * (d - 1), effort), add(d)}};
    }
  }
  const Dim varying = sum - sum.integer();
  const Dims common = Polynomial(varying).common_atoms();
  if (common.empty()) return {};
  return {.form = Form::Factored,
          .slots = {add(common[0]), add(*exact_quotient(varying, common[0]), effort + 1)},
          .slack = point(static_cast<double>(sum.integer()))};
}

void Bounder::run(std::span<const Interval> box) {
  values_.resize(steps_.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Interval value = bound(steps_[i], box);
    values_[i] = steps_[i].expr.sort() == Sort::Int ? trusted(value) : value;
  }
}

Interval Bounder::bound_sum(const Step& step) const {
  Interval total = trusted(point(static_cast<double>(step.expr.integer())));
  for (size_t i = 0; i < step.args.size(); ++i) {
    const Interval k = point(static_cast<double>(step.expr.coefficients()[i]));
    total = trusted(onnxport::add(total, trusted(multiply(k, values_[step.args[i]]))));
  }
  const auto& [form, slots, scale, slack] = step.relaxation;
  switch (form) {
    case Relaxation::Form::None: return total;
    case Relaxation::Form::Larger: return meet(total, larger(values_[slots[0]], values_[slots[1]]));
    case Relaxation::Form::Smaller:
      return meet(total, smaller(values_[slots[0]], values_[slots[1]]));
    case Relaxation::Form::Between:
      return values_[slots[2]].low < 0 ? total
                                       : meet(total, hull(values_[slots[0]], values_[slots[1]]));
    case Relaxation::Form::Factored:
      return meet(total,
                  onnxport::add(trusted(multiply(values_[slots[0]], values_[slots[1]])), slack));
    case Relaxation::Form::Scaled: break;
  }
  const Interval scaled = trusted(onnxport::add(values_[slots[0]], slack));
  return meet(total, {std::ceil(scaled.low / scale), std::floor(scaled.high / scale)});
}

Interval Bounder::bound(const Step& step, std::span<const Interval> box) const {
  const Expr e = step.expr;
  if (e.is_constant()) return known_or_all(point(e.number()));
  if (e.kind() == Kind::Symbol) return box[step.args[0]];
  const Interval a = values_[step.args[0]], b = values_[step.args.back()];
  const auto fold = [&](auto combine) {
    Interval total = a;
    for (size_t i = 1; i < step.args.size(); ++i) total = combine(total, values_[step.args[i]]);
    return total;
  };
  switch (e.kind()) {
    case Kind::Sum: return bound_sum(step);
    case Kind::Product:
    case Kind::RealMul: return fold(multiply);
    case Kind::FloorDiv: return floored(divide(a, b));
    case Kind::Max:
    case Kind::Or: return fold(larger);
    case Kind::Min:
    case Kind::And: return fold(smaller);
    case Kind::Select:
      if (!a.is_point()) return hull(values_[step.args[1]], b);
      return a.low != 0 ? values_[step.args[1]] : b;
    case Kind::Floor: return floored(a);
    case Kind::RealAdd: return onnxport::add(a, b);
    case Kind::RealDiv: return divide(a, b);
    case Kind::RealPow: return raise(a, b);
    case Kind::RealCall: return apply(*find_function(e.name()), a);
    case Kind::NonNegative: return verdict(a.low >= 0, a.high < 0);
    case Kind::Zero: return verdict(a.is_point() && a.low == 0, a.low > 0 || a.high < 0);
    case Kind::RealLess: return verdict(a.high < b.low, a.low >= b.high);
    case Kind::RealEqual: return verdict(hull(a, b).is_point(), a.high < b.low || b.high < a.low);
    case Kind::Not: return {1 - a.high, 1 - a.low};
    default: return a;
  }
}

Interval universal_bounds(Expr e) {
  thread_local std::unordered_map<Expr, Interval> known;
  if (const auto found = known.find(e); found != known.end()) return found->second;
  Bounder bounder(e.symbols());
  const size_t slot = bounder.add(e);
  bounder.run(mapped(e.symbols(), [](Expr symbol) {
    return Interval{symbol.is_variable() ? -kInfinity : 0, kInfinity};
  }));
  return known[e] = bounder[slot];
}

}  // namespace onnxport
