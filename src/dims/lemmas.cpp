// What ties each kind of atom to its operands, as claims that are true at every point.
#include <cmath>

#include "dims/bounds.h"
#include "dims/encoding.h"
#include "dims/polynomial.h"
#include "dims/search.h"
#include "support/lists.h"

namespace onnxport {
namespace {

constexpr int kMostRefinements = 8;
constexpr size_t kStepsPerLemma = 40;

Interval bounds_everywhere(Expr e) { return has_real_symbol(e) ? Interval{} : universal_bounds(e); }

struct Multiple {
  Dim of;
  double times = 1;
};

/// A real that is an integer times a moderate constant, but for a few roundings.
std::optional<Multiple> as_multiple(Expr e) {
  if (e.kind() == Kind::ToReal) return Multiple{e.arg(0)};
  const bool divides = e.kind() == Kind::RealDiv;
  if (!divides && e.kind() != Kind::RealMul) return std::nullopt;
  const size_t constant = !divides && e.arg(0).is_constant() ? 0 : 1;
  auto multiple = e.arg(constant).is_constant() ? as_multiple(e.arg(1 - constant)) : std::nullopt;
  if (!multiple) return std::nullopt;
  multiple->times *= divides ? 1 / e.arg(constant).number() : e.arg(constant).number();
  const double size = std::abs(multiple->times);
  return size > 0x1p-20 && size < 0x1p10 ? multiple : std::nullopt;
}

}  // namespace

void Encoding::define_wrong_atoms() {
  for (Variable variable = 0; variable < atoms_.size(); ++variable)
    if (!atoms_[variable].is_defined && is_wrong(variable)) define(variable);
}

void Encoding::define(Variable variable) {
  effort_.spend(4 * kStepsPerLemma);
  atoms_[variable].is_defined = true;
  const Atom atom = atoms_[variable];  // a copy, since lemmas may add atoms
  const Linear self = Linear::of(variable);
  const Interval range = bounds_everywhere(atom.expr);
  keep_between(self, range.low, range.high);
  switch (atom.expr.kind()) {
    case Kind::Select:
    case Kind::Max:
    case Kind::Min: define_choice(atom, self); break;
    case Kind::FloorDiv: define_quotient(atom, self); break;
    case Kind::Product: define_product(atom, self); break;
    case Kind::Floor: define_rounding(atom, self); break;
    default: break;
  }
}

void Encoding::keep_between(const Linear& e, double low, double high) {
  constexpr double kExact = 0x1p52;
  if (std::abs(low) < kExact) lemmas_.push_back(non_negative(e - static_cast<int64_t>(low)));
  if (std::abs(high) < kExact) lemmas_.push_back(non_negative(-(e - static_cast<int64_t>(high))));
}

void Encoding::define_choice(const Atom& atom, const Linear& self) {
  const Expr e = atom.expr;
  const Linear over_first = self - atom.operands[0], over_second = self - atom.operands[1];
  if (e.kind() != Kind::Select) {
    const int sign = e.kind() == Kind::Max ? 1 : -1;
    const Linear x = combine(sign, over_first, 0, {}), y = combine(sign, over_second, 0, {});
    lemmas_.push_back(
        all({non_negative(x), non_negative(y), any({non_negative(-x), non_negative(-y)})}));
  } else {
    lemmas_.push_back(any(
        {all({atom.test, zero(over_first)}), all({claim_of(e.arg(0), false), zero(over_second)})}));
  }
  // What holds on both sides saves the cases, which a chain of choices would multiply.
  const Interval step = bounds_everywhere(e.arg(e.args().size() - 2) - e.args().back());
  keep_between(over_second, std::min(step.low, 0.0), std::max(step.high, 0.0));
  keep_between(over_first, std::min(-step.high, 0.0), std::max(-step.low, 0.0));
}

void Encoding::define_quotient(const Atom& atom, const Linear& self) {
  const Linear& divisor = atom.operands[1];
  const Linear multiple = linear_of(atom.expr.arg(1) * atom.expr);
  const Linear remainder = atom.operands[0] - multiple;
  const ClaimId if_positive = all({non_negative(remainder), non_negative(divisor - remainder - 1)});
  if (divisor.entries.empty() && divisor.constant > 0) return lemmas_.push_back(if_positive);
  const ClaimId if_negative =
      all({non_negative(-remainder), non_negative(remainder - divisor - 1)});
  lemmas_.push_back(any({if_positive, if_negative, zero(divisor)}));
  multiply_signs(divisor, self, multiple);
  multiply_signs(divisor - 1, self, multiple - self);
}

void Encoding::define_product(const Atom& atom, const Linear& self) {
  for (const int a : {0, 1})
    for (const int b : {0, 1}) add_tangents(atom, self, a, b);
}

/// floor(c*x) lies between the floors for two fractions on either side of c.
void Encoding::define_rounding(const Atom& atom, const Linear& self) {
  constexpr int64_t kDenominator = 1024;
  constexpr double kMargin = 0x1p-10;  // far more than doubles lose by rounding
  const auto multiple = as_multiple(atom.expr.arg(0));
  if (!multiple) return;
  const Linear x = linear_of(multiple->of);
  const auto less = static_cast<int64_t>(std::floor(multiple->times * kDenominator - kMargin));
  const auto more = static_cast<int64_t>(std::ceil(multiple->times * kDenominator + kMargin));
  const auto between = [&](int64_t low, int64_t high) {
    return all({non_negative(combine(kDenominator, self, -low, x) - (1 - kDenominator)),
                non_negative(combine(high, x, -kDenominator, self))});
  };
  lemmas_.push_back(any({all({non_negative(x), between(less, more)}),
                         all({non_negative(-x - 1), between(more, less)})}));
}

void Encoding::multiply_signs(const Linear& x, const Linear& y, const Linear& product) {
  effort_.spend(4 * kStepsPerLemma);
  const std::array<ClaimId, 2> x_is = {non_negative(-x - 1), non_negative(x - 1)};
  const std::array<ClaimId, 2> y_is = {non_negative(-y - 1), non_negative(y - 1)};
  const std::array<ClaimId, 2> product_is = {non_negative(product), non_negative(-product)};
  // The first says: the product is 0 or more, unless x or y is negative.
  for (const size_t i : {0, 1})
    for (const size_t j : {0, 1})
      lemmas_.push_back(add({Claim::Form::Preferred, {}, {product_is[i ^ j], x_is[i], y_is[j]}}));
}

/// The sign of (x - a) * (y - b), which fixes x*y wherever x is a or y is b.
void Encoding::add_tangents(const Atom& atom, const Linear& self, Wide a, Wide b) {
  const Linear &x = atom.operands[0], &y = atom.operands[1];
  const Linear plane = combine(b, x, a, y);
  multiply_signs(x - a, y - b, self - (plane - a * b));
}

/// For a sum f*x + f*y, the signs of f * (x + y) and of its neighbours: if x + y is positive, then
/// the sum is f or more.
void Encoding::factor_out(Dim sum) {
  const Dims shared = Polynomial(sum).common_atoms();
  if (shared.empty()) return;
  const Dim factor = product(shared);
  const auto rest = exact_quotient(sum, factor);
  if (!rest) return;
  const Linear x = linear_of(factor), y = linear_of(*rest), whole = linear_of(sum);
  for (const int step : {-1, 0, 1}) multiply_signs(x, y - step, combine(1, whole, -step, x));
}

/// Two products, or two quotients, are equal if their operands are.
void Encoding::equate_alike(Variable first, Variable second) {
  const auto operands_of = [&](Variable variable) {
    const Expr e = atoms_[variable].expr;
    std::vector<Linear> operands = mapped(e.args(), [&](Dim arg) { return linear_of(arg); });
    if (e.kind() == Kind::Product)
      std::ranges::stable_sort(operands, {}, [&](const Linear& x) { return x.at(values_); });
    return operands;
  };
  const std::vector<Linear> x = operands_of(first), y = operands_of(second);
  const auto value = [&](const Linear& e) { return e.at(values_); };
  if (values_[first] == values_[second] || !std::ranges::equal(x, y, {}, value, value)) return;
  std::vector<ClaimId> ways = {zero(Linear::of(first) - Linear::of(second))};
  for (size_t i = 0; i < x.size(); ++i) ways.push_back(non_zero(x[i] - y[i]));
  lemmas_.push_back(add({Claim::Form::Preferred, {}, ways}));
}

/// What an atom that holds reals is at the present values of its symbols.
void Encoding::tabulate(Variable variable) {
  const Expr e = atoms_[variable].expr;
  const std::optional<Wide> value = has_real_symbol(e) ? std::nullopt : evaluated(e);
  if (!value) return;
  std::vector<ClaimId> ways = {zero(Linear::of(variable) - *value)};
  for (const Dim symbol : e.symbols()) {
    const Linear x = linear_of(symbol);
    ways.push_back(non_zero(x - x.at(values_)));
  }
  lemmas_.push_back(add({Claim::Form::Preferred, {}, ways}));
}

void Encoding::refine_with_others(Variable variable, size_t count, bool is_first) {
  const Expr e = atoms_[variable].expr;
  for (Variable other = 0; other < count; ++other) {
    if (other == variable || atoms_[other].expr.kind() != e.kind()) continue;
    effort_.spend(kStepsPerLemma);
    equate_alike(variable, other);
    if (e.kind() != Kind::Product || !is_first) continue;
    factor_out(e - atoms_[other].expr);
    factor_out(e + atoms_[other].expr);
  }
}

bool Encoding::refine_wrong_atoms() {
  const size_t lemmas_before = lemmas_.size(), count = atoms_.size();
  for (Variable variable = 0; variable < count; ++variable) {
    if (!is_wrong(variable) || ++atoms_[variable].refinements > kMostRefinements) continue;
    const Atom atom = atoms_[variable];
    if (atom.operands.empty()) {
      tabulate(variable);
      continue;
    }
    refine_with_others(variable, count, atom.refinements == 1);
    if (atom.expr.kind() == Kind::Product)
      add_tangents(atom, Linear::of(variable), atom.operands[0].at(values_),
                   atom.operands[1].at(values_));
  }
  return lemmas_.size() > lemmas_before;
}

}  // namespace onnxport
