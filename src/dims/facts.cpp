#include "dims/facts.h"

#include <utility>

#include "dims/relevance.h"
#include "support/lists.h"

namespace onnxport {
namespace {

/// Proofs that need no range are nearly always immediate, so a longer search is not worth it.
constexpr int kQuickSearch = 96;

bool impossible(const std::vector<Cond>& conds, const Ranges& ranges, const Point& near,
                int budget) {
  return solve(conds, ranges, near, budget).status == Solution::Status::None;
}

}  // namespace

std::vector<Cond> Facts::with_related_facts(Cond cond) const {
  return for_refuting(cond, assumed_ + required_);
}

Facts::Proof& Facts::proof_of(Cond cond) {
  auto [entry, is_new] = proofs_[all_of(assumed_)].try_emplace(cond);
  Proof& proof = entry->second;
  if (is_new || (!proof.holds && proof.requirements != required_.size())) {
    const std::vector<Cond> counterexample = with_related_facts(!cond);
    const bool fails_here =
        std::ranges::all_of(counterexample, [&](Cond c) { return point_.satisfies(c); });
    proof.holds = !fails_here && impossible(counterexample, ranges_, point_, kFullSearch);
    proof.requirements = required_.size();
  }
  return proof;
}

bool Facts::holds_in_ranges(Cond cond) {
  return cond.is_constant() ? cond.is_true() : proof_of(cond).holds;
}

bool Facts::prove(Cond cond) {
  if (cond.is_constant()) return cond.is_true();
  Proof& proof = proof_of(cond);
  if (proof.holds && !std::exchange(proof.noted, true)) note_reliance(with_related_facts(!cond));
  return proof.holds;
}

void Facts::note_reliance(const std::vector<Cond>& counterexample) {
  // Ends that the guard checks already cost nothing more, so they are tried first.
  const auto checked_ranges = [&] {
    Ranges checked;
    for (const auto& [name, range] : ranges_)
      checked[name] = {low_used_.contains(name) ? range.low : 0,
                       high_used_.contains(name) ? range.high : Range::kUnbounded};
    return checked;
  };
  for (const std::vector<Cond>& conds : {part(counterexample, 0, 1), counterexample})
    for (std::set<std::string>* used : {&low_used_, &high_used_}) {
      std::set<std::string> more;
      for (const Cond cond : conds)
        for (const Dim symbol : cond.symbols()) {
          const auto range = ranges_.find(symbol.name());
          if (range == ranges_.end() || used->contains(symbol.name())) continue;
          if (used == &low_used_ ? range->second.low > 0 : range->second.high != Range::kUnbounded)
            more.insert(symbol.name());
        }
      if (more.empty()) continue;
      if (impossible(counterexample, checked_ranges(), point_, kQuickSearch)) return;
      used->merge(more);
    }
}

bool Facts::equal(const Dims& a, const Dims& b) {
  return std::ranges::equal(a, b,
                            [&](Dim x, Dim y) { return x == y || holds_in_ranges(eq(x, y)); }) &&
         std::ranges::equal(a, b, [&](Dim x, Dim y) { return equal(x, y); });
}

Expr Facts::simplify(Expr e) {
  if (e.kind() == Kind::Select) {
    if (prove(e.arg(0))) return simplify(e.arg(1));
    if (prove(!e.arg(0))) return simplify(e.arg(2));
  } else if (e.kind() == Kind::Max || e.kind() == Kind::Min) {
    const size_t larger = e.kind() == Kind::Max ? 0 : 1;
    if (prove(ge(e.arg(0), e.arg(1)))) return simplify(e.arg(larger));
    if (prove(le(e.arg(0), e.arg(1)))) return simplify(e.arg(1 - larger));
  }
  return e;
}

Solution Facts::find(Cond cond, const Point& near) const {
  // Facts that `near` meets, and that share no size with the rest, need no search.
  std::vector<Cond> open = {cond}, met;
  for (const Cond fact : assumed_ + required_) (near.satisfies(fact) ? met : open).push_back(fact);
  return solve(with_related(open, met), ranges_, near);
}

void Facts::require(Cond cond, const Location& where) {
  if (cond.kind() == Kind::And) {
    for (const Cond part : cond.args()) require(part, where);
  } else if (!prove(cond)) {
    add({all_of(assumed_), cond, where});
  }
}

void Facts::know(Cond cond) { add({all_of(assumed_), cond, {}, true}); }

void Facts::add(const Requirement& requirement) {
  const Cond whole = requirement.whole();
  if (whole.is_true() || contains(required_, whole)) return;
  requirements_.push_back(requirement);
  required_.push_back(whole);
}

void Facts::forget(size_t first, const std::function<bool(const Requirement&)>& which) {
  const auto end = std::remove_if(requirements_.begin() + static_cast<int64_t>(first),
                                  requirements_.end(), which);
  if (end == requirements_.end()) return;
  requirements_.erase(end, requirements_.end());
  required_.resize(first);
  for (size_t i = first; i < requirements_.size(); ++i)
    required_.push_back(requirements_[i].whole());
  for (auto& [assumed, proofs] : proofs_)
    std::erase_if(proofs, [&](const auto& entry) { return entry.second.requirements > first; });
}

bool Facts::point_is_legal() const {
  return std::ranges::all_of(required_, [&](Cond cond) { return point_.satisfies(cond); });
}

std::vector<Requirement> Facts::essential_requirements() {
  std::vector<Requirement> kept = requirements_;
  std::erase_if(kept, std::mem_fn(&Requirement::is_given));
  std::vector<Cond> wholes = mapped(kept, &Requirement::whole);
  const auto implied = [&](Cond cond, const std::vector<Cond>& others) {
    const std::vector<Cond> counterexample = for_refuting(!cond, assumed_ + others);
    if (!impossible(counterexample, ranges_, point_, kFullSearch)) return false;
    note_reliance(counterexample);
    return true;
  };
  for (size_t i = 0; i < kept.size(); ++i) {
    Requirement& requirement = kept[i];
    if (!requirement.when.is_true() && implied(requirement.cond, wholes))
      requirement.when = Expr::boolean(true);
    // An alternative that no size in the ranges needs only makes the report harder to read.
    if (requirement.cond.kind() == Kind::Or) {
      const std::vector<Cond>& ways = requirement.cond.args();
      const auto enough = std::ranges::find_if(
          ways, [&](Cond way) { return implied((!requirement.when) | way, wholes); });
      if (enough != ways.end()) requirement.cond = *enough;
    }
    wholes[i] = requirement.whole();
  }
  for (int64_t i = std::ssize(kept) - 1; i >= 0; --i) {
    if (!implied(wholes[i], part(wholes, 0, i) + part(wholes, i + 1))) continue;
    kept.erase(kept.begin() + i);
    wholes.erase(wholes.begin() + i);
  }
  return kept;
}

std::vector<Cond> Facts::relied_on() const {
  std::vector<Cond> conds;
  for (const auto& [name, range] : ranges_) {
    const Dim size = Expr::symbol(name);
    if (low_used_.contains(name) && range.low > 0) conds.push_back(ge(size, range.low));
    if (high_used_.contains(name) && range.high != Range::kUnbounded)
      conds.push_back(le(size, range.high));
  }
  return conds;
}

}  // namespace onnxport
