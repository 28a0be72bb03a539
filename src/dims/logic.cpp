// Comparisons, connectives and the expressions that choose by them.
#include "dims/bounds.h"
#include "dims/node.h"
#include "dims/polynomial.h"
#include "support/lists.h"

namespace onnxport {
namespace {

constexpr int kMostChoices = 64;

Cond decided(Cond cond) {
  // Intervals know nothing of NaN.
  if (std::ranges::any_of(cond.symbols(), [](Expr s) { return s.sort() == Sort::Real; }))
    return cond;
  const Interval range = universal_bounds(cond);
  return range.is_point() ? Expr::boolean(range.low != 0) : cond;
}

/// Whether `e` is a tree of at most `choices` selects whose leaves are constants.
bool chooses_constants(Dim e, int& choices) {
  if (e.kind() == Kind::Sum) return e.args().size() == 1 && chooses_constants(e.arg(0), choices);
  if (e.kind() != Kind::Select) return e.is_constant();
  return --choices >= 0 && chooses_constants(e.arg(1), choices) &&
         chooses_constants(e.arg(2), choices);
}

/// `test(e)` as a condition on the tests of `e`, if that only chooses among constants.
std::optional<Cond> by_choices(Dim e, Cond (*test)(Dim)) {
  if (int choices = kMostChoices; !chooses_constants(e, choices)) return std::nullopt;
  const Polynomial p(e);
  const Term term = p.terms[0];
  const auto side = [&](size_t i) {
    return test(term.coefficient * term.monomial.arg(i) + p.constant);
  };
  return select(term.monomial.arg(0), side(1), side(2));
}

Cond non_negative(Dim e) {
  if (e.is_constant()) return Expr::boolean(e.integer() >= 0);
  if (const auto chosen = by_choices(e, non_negative)) return *chosen;
  Polynomial p(e);
  const int64_t divisor = p.content();
  for (Term& term : p.terms) term.coefficient /= divisor;
  p.constant = floor_quotient(p.constant, divisor);
  const auto [first, sign] = p.terms[0];
  if (p.terms.size() == 1 && first.kind() == Kind::FloorDiv && first.arg(1).is_constant()) {
    const Dim x = first.arg(0), c = first.arg(1);
    return sign > 0 ? ge(x, -p.constant * c) : lt(x, (p.constant + 1) * c);
  }
  return decided(make(Kind::NonNegative, Sort::Bool, {p.expr()}));
}

Cond zero(Dim e) {
  if (e.is_constant()) return Expr::boolean(e.integer() == 0);
  if (const auto chosen = by_choices(e, zero)) return *chosen;
  Polynomial p(e);
  const int64_t divisor = p.terms[0].coefficient > 0 ? p.content() : -p.content();
  if (p.constant % divisor != 0) return Expr::boolean(false);
  for (Term& term : p.terms) term.coefficient /= divisor;
  p.constant /= divisor;
  e = p.expr();
  if (const Dims factors = p.common_atoms(); !factors.empty() && factors[0] != e)
    return zero(factors[0]) | zero(floor_div(e, factors[0]));
  return decided(make(Kind::Zero, Sort::Bool, {e}));
}

/// An integer with the sign of a - b, if there is one.
std::optional<Dim> exact_difference(Expr a, Expr b) {
  const auto x = exact_fraction(a), y = exact_fraction(b);
  if (!x || !y) return std::nullopt;
  return x->numerator * y->denominator - y->numerator * x->denominator;
}

Cond connect(Kind kind, const std::vector<Cond>& conds) {
  const Cond absorbing = Expr::boolean(kind == Kind::Or);
  std::vector<Cond> parts;
  for (const Cond cond : conds) {
    if (cond == absorbing) return absorbing;
    if (cond.is_constant()) continue;
    for (const Cond part : cond.kind() == kind ? cond.args() : std::vector{cond})
      if (!contains(parts, part)) parts.push_back(part);
  }
  if (parts.size() < 2) return parts.empty() ? !absorbing : parts[0];
  for (const Cond part : parts)
    if (part.kind() != Kind::And && part.kind() != Kind::Or && contains(parts, !part))
      return absorbing;
  std::ranges::sort(parts, precedes);
  return make(kind, Sort::Bool, std::move(parts));
}

Expr extreme(Kind kind, Expr a, Expr b) {
  if (any_real(a, b)) return select(kind == Kind::Max ? gt(b, a) : lt(b, a), b, a);
  a = to_number(a);
  b = to_number(b);
  if (ge(a, b).is_true()) return kind == Kind::Max ? a : b;
  if (le(a, b).is_true()) return kind == Kind::Max ? b : a;
  return make(kind, Sort::Int, precedes(a, b) ? Dims{a, b} : Dims{b, a});
}

}  // namespace

Expr to_number(Expr a) { return a.sort() == Sort::Bool ? select(a, 1, 0) : a; }
Cond truth(Expr a) { return a.sort() == Sort::Bool ? a : ne(a, 0); }

Cond eq(Expr a, Expr b) {
  if (a.is_constant() && b.is_constant())
    return Expr::boolean(any_real(a, b) ? a.number() == b.number() : a.integer() == b.integer());
  if (a == b) return Expr::boolean(true);
  if (const auto difference = exact_difference(a, b)) return zero(*difference);
  return decided(make(Kind::RealEqual, Sort::Bool, {to_real(a), to_real(b)}));
}

Cond lt(Expr a, Expr b) {
  if (a.is_constant() && b.is_constant())
    return Expr::boolean(any_real(a, b) ? a.number() < b.number() : a.integer() < b.integer());
  if (const auto difference = exact_difference(b, a)) return non_negative(*difference - 1);
  return decided(make(Kind::RealLess, Sort::Bool, {to_real(a), to_real(b)}));
}

Cond le(Expr a, Expr b) { return !lt(b, a); }

Cond operator!(Cond a) {
  const auto negated = [&] { return mapped(a.args(), [](Cond part) { return !part; }); };
  switch (a.kind()) {
    case Kind::Constant: return Expr::boolean(a.is_false());
    case Kind::Not: return a.arg(0);
    case Kind::NonNegative: return make(Kind::NonNegative, Sort::Bool, {-a.arg(0) - 1});
    case Kind::And: return any_of(negated());
    case Kind::Or: return all_of(negated());
    default: return make(Kind::Not, Sort::Bool, {a});
  }
}

Cond all_of(const std::vector<Cond>& conds) { return connect(Kind::And, conds); }
Cond any_of(const std::vector<Cond>& conds) { return connect(Kind::Or, conds); }

Expr select(Cond cond, Expr if_true, Expr if_false) {
  if (any_real(if_true, if_false)) {
    if_true = to_real(if_true);
    if_false = to_real(if_false);
  } else if (if_true.sort() != if_false.sort()) {
    return select(cond, to_number(if_true), to_number(if_false));
  }
  if (cond.is_constant()) return cond.is_true() ? if_true : if_false;
  if (if_true == if_false) return if_true;
  if (if_true.sort() == Sort::Bool) {
    if (if_true.is_true() || if_false.is_true())
      return if_true.is_true() ? cond | if_false : (!cond) | if_true;
    return (cond & if_true) | ((!cond) & if_false);
  }
  if (cond.kind() == Kind::Not) return select(!cond, if_false, if_true);
  return make(Kind::Select, if_true.sort(), {cond, if_true, if_false});
}

Expr max(Expr a, Expr b) { return extreme(Kind::Max, a, b); }
Expr min(Expr a, Expr b) { return extreme(Kind::Min, a, b); }
Expr abs(Expr a) { return max(a, -a); }

}  // namespace onnxport
