#include "dims/encoding.h"

#include "dims/polynomial.h"
#include "dims/search.h"
#include "support/diagnostic.h"
#include "support/lists.h"

namespace onnxport {

Encoding::Encoding(const std::vector<Cond>& conds, const Ranges& ranges, const Point& near,
                   Effort& effort)
    : ranges_(ranges), near_(near), effort_(effort) {
  constexpr size_t kStepsPerPart = 1500;  // each round of the search looks at every part
  // Earlier variables are the last to move, and a new input size changes the most.
  for (const Cond cond : conds)
    for (const Expr symbol : cond.symbols())
      if (symbol.sort() == Sort::Int && !is_unnamed(symbol)) variable_of(symbol);
  givens_ = mapped(conds, [&](Cond cond) { return claim_of(cond); });
  effort_.allow(kStepsPerPart * (conds.size() + atoms_.size()));
}

ClaimId Encoding::add(Claim claim) {
  claims_.push_back(std::move(claim));
  return claims_.size() - 1;
}

ClaimId Encoding::non_negative(Linear row) {
  if (row.entries.empty()) return row.constant >= 0 ? all({}) : any({});
  return add({Claim::Form::Row, std::move(row)});
}

ClaimId Encoding::claim_of(Cond cond, bool holds) {
  auto& known = claim_ids_[holds ? 1 : 0];
  if (const auto found = known.find(cond); found != known.end()) return found->second;
  const auto parts = [&] {
    return mapped(cond.args(), [&](Cond c) { return claim_of(c, holds); });
  };
  const auto signed_as_asked = [&](Linear e) {
    return non_negative(holds ? std::move(e) : -e - 1);
  };
  const auto encode = [&] {
    switch (cond.kind()) {
      case Kind::Constant: return cond.is_true() == holds ? all({}) : any({});
      case Kind::Not: return claim_of(cond.arg(0), !holds);
      case Kind::And: return holds ? all(parts()) : any(parts());
      case Kind::Or: return holds ? any(parts()) : all(parts());
      case Kind::NonNegative: return signed_as_asked(linear_of(cond.arg(0)));
      case Kind::Zero:
        return holds ? zero(linear_of(cond.arg(0))) : non_zero(linear_of(cond.arg(0)));
      default: return signed_as_asked(Linear::of(variable_of(cond)) - 1);
    }
  };
  const ClaimId id = encode();
  return known[cond] = id;
}

Linear Encoding::linear_of(Dim e) {
  if (e.is_constant()) return {{}, e.integer()};
  if (e.kind() != Kind::Sum) return Linear::of(variable_of(e));
  Linear sum{{}, e.integer()};
  sum.entries.reserve(e.args().size());
  for (size_t i = 0; i < e.args().size(); ++i)
    sum.entries.push_back({variable_of(e.arg(i)), as_coefficient(e.coefficients()[i])});
  std::ranges::sort(sum.entries, {}, &Linear::Entry::variable);
  return sum;
}

Variable Encoding::variable_of(Expr e) {
  if (const auto found = variables_.find(e); found != variables_.end()) return found->second;
  Atom atom{e};
  switch (e.kind()) {
    case Kind::Symbol: atom.near = near_.integer(e); break;
    case Kind::Product:
      atom.operands = {linear_of(e.arg(0)), linear_of(product(part(e.args(), 1)))};
      break;
    case Kind::Select: atom.test = claim_of(e.arg(0)); [[fallthrough]];
    case Kind::FloorDiv:
    case Kind::Max:
    case Kind::Min:
      atom.operands = {linear_of(e.arg(e.args().size() - 2)), linear_of(e.args().back())};
      break;
    default:
      for (const Expr symbol : e.symbols())
        if (symbol.sort() == Sort::Int) variable_of(symbol);
  }
  const Variable variable = variables_[e] = atoms_.size();
  atoms_.push_back(std::move(atom));
  values_.push_back(limited(natural_value(variable)));
  if (e.kind() == Kind::Symbol) {
    const Range range = searched_range(e, ranges_);
    lemmas_.push_back(non_negative({{{variable, 1}}, -Wide{range.low}}));
    lemmas_.push_back(non_negative({{{variable, -1}}, range.high}));
  }
  return variable;
}

Wide Encoding::distance(ClaimId id) const {
  constexpr Wide kFar = Wide{1} << 100;
  effort_.spend(1);
  const Claim& claim = claims_[id];
  if (claim.form == Claim::Form::Row) return std::clamp<Wide>(-claim.row.at(values_), 0, kFar);
  if (claim.form == Claim::Form::All) {
    Wide total = 0;
    for (const ClaimId part : claim.parts) total = std::min(total + distance(part), kFar);
    return total;
  }
  Wide least = kFar;
  for (size_t i = 0; i < claim.parts.size() && least > 0; ++i)
    least = std::min(least, distance(claim.parts[i]));
  return least;
}

/// For an atom that holds reals, at the present values of its symbols.
std::optional<Wide> Encoding::evaluated(Expr e) const {
  constexpr size_t kStepsToEvaluate = 200;
  effort_.spend(kStepsToEvaluate);
  Point here;
  for (const Expr symbol : e.symbols())
    here.assign(symbol, symbol.sort() == Sort::Int
                            ? Expr(static_cast<int64_t>(values_[variables_.at(symbol)]))
                            : near_.value(symbol));
  try {
    return here.integer(e);
  } catch (const Error&) {
    effort_.spend(10 * kStepsToEvaluate);
    return std::nullopt;
  }
}

Wide Encoding::natural_value(Variable variable) const {
  const Atom& atom = atoms_[variable];
  if (atom.operands.empty())
    return atom.expr.kind() == Kind::Symbol ? atom.near : evaluated(atom.expr).value_or(0);
  effort_.spend(2);
  const Wide x = atom.operands[0].at(values_), y = atom.operands[1].at(values_);
  switch (atom.expr.kind()) {
    case Kind::Select: return distance(atom.test) == 0 ? x : y;
    case Kind::FloorDiv: return y == 0 ? 0 : floor_wide(x, y);
    case Kind::Max: return std::max(x, y);
    case Kind::Min: return std::min(x, y);
    default: break;
  }
  Wide result = 0;
  if (__builtin_mul_overflow(x, y, &result)) throw GivenUp();
  return result;
}

bool Encoding::is_wrong(Variable variable) const {
  return atoms_[variable].expr.kind() != Kind::Symbol &&
         values_[variable] != natural_value(variable);
}

bool Encoding::symbols_meet_givens() {
  const Values before = values_;
  for (Variable variable = 0; variable < atoms_.size(); ++variable)
    if (atoms_[variable].expr.kind() != Kind::Symbol)
      values_[variable] = limited(natural_value(variable));
  const bool are_met = std::ranges::all_of(givens_, [&](ClaimId id) { return distance(id) == 0; });
  values_ = before;
  return are_met;
}

Point Encoding::point() const {
  Point point = sizes_of(near_);
  for (Variable variable = 0; variable < atoms_.size(); ++variable)
    if (const Expr e = atoms_[variable].expr; e.kind() == Kind::Symbol)
      point.set(e.name(), static_cast<int64_t>(values_[variable]));
  return point;
}

}  // namespace onnxport
