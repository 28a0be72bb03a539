// Starts at the near point, and takes up only the claims that the values in hand go against.
#include "dims/encoding.h"
#include "dims/search.h"
#include "support/diagnostic.h"
#include "support/lists.h"

namespace onnxport {
namespace {

using Status = Solution::Status;

/// A step takes about ten nanoseconds.
constexpr int64_t kSteps = 100'000;

class Cases {
 public:
  struct Verdict {
    Status status = Status::Unknown;
    Reasons reasons;  // for None
  };

  Cases(Encoding& claims, Effort& effort) : claims_(claims), rows_(effort) {}

  Verdict search() {
    for (;;) {
      const Inequalities::Outcome outcome = rows_.settle(
          claims_.values(), [&](Variable variable) { return claims_.natural_value(variable); });
      if (outcome.status == Inequalities::Outcome::Status::Contradiction)
        return {Status::None, outcome.reasons};
      if (outcome.status == Inequalities::Outcome::Status::Gap)
        return split({claims_.any(
            {claims_.non_negative(outcome.cut), claims_.non_negative(-outcome.cut - 1)})});
      claims_.define_wrong_atoms();
      const Unmet unmet = take_up_unmet();
      if (unmet.has_rows) continue;
      // No row is unmet, so the symbols are within their ranges.
      if (claims_.symbols_meet_givens()) return {Status::Found};
      if (unmet.choice) return split(*unmet.choice);
      if (!claims_.refine_wrong_atoms()) return {};
    }
  }

 private:
  struct Goal {
    ClaimId claim;
    Reasons reasons;
  };
  struct Case {
    ClaimId choice;
    ClaimId chosen;
  };
  struct Unmet {
    bool has_rows = false;
    std::optional<Goal> choice;
  };

  /// Choices near the question come first: the other givens are mostly beside the point.
  Unmet take_up_unmet() {
    Unmet unmet;
    for (size_t depth = cases_.size(); depth-- > 0;)
      take_up(cases_[depth].chosen, Reasons().set(depth), unmet);
    const std::vector<ClaimId>& givens = claims_.givens();
    if (!givens.empty()) take_up(givens[0], {}, unmet);
    for (const ClaimId lemma : claims_.lemmas()) take_up(lemma, {}, unmet);
    for (size_t i = 1; i < givens.size(); ++i) take_up(givens[i], {}, unmet);
    return unmet;
  }

  void take_up(ClaimId id, const Reasons& reasons, Unmet& unmet) {
    if (claims_.distance(id) == 0) return;
    const Claim& claim = claims_[id];
    if (claim.form == Claim::Form::Row) {
      rows_.add(claim.row, reasons);
      unmet.has_rows = true;
    } else if (claim.form == Claim::Form::All) {
      for (const ClaimId part : claim.parts) take_up(part, reasons, unmet);
    } else if (!unmet.choice && std::ranges::find(cases_, id, &Case::choice) == cases_.end()) {
      unmet.choice = {id, reasons};
    }
  }

  Verdict split(const Goal& goal) {
    const size_t depth = cases_.size();
    if (depth == kMostCases) throw GivenUp();
    std::vector<ClaimId> ways = claims_[goal.claim].parts;
    if (claims_[goal.claim].form == Claim::Form::Any)
      std::ranges::stable_sort(ways, {}, [&](ClaimId way) { return claims_.distance(way); });
    Verdict all{Status::None, goal.reasons};
    for (const ClaimId way : ways) {
      cases_.push_back({goal.claim, way});
      Verdict verdict = search();
      if (verdict.status == Status::Found) return verdict;
      cases_.pop_back();
      rows_.retract(depth);
      if (verdict.status == Status::Unknown) {
        all.status = Status::Unknown;
        continue;
      }
      // A contradiction that does not follow from this way holds for the others too.
      if (!verdict.reasons[depth]) return verdict;
      all.reasons |= verdict.reasons.reset(depth);
      if (claims_[way].form == Claim::Form::Row) rows_.add(-claims_[way].row - 1, verdict.reasons);
    }
    return all;
  }

  Encoding& claims_;
  Inequalities rows_;
  std::vector<Case> cases_;
};

}  // namespace

Solution solve_by_relations(const std::vector<Cond>& conds, const Ranges& ranges,
                            const Point& near) {
  try {
    Effort effort(kSteps);
    Encoding claims(conds, ranges, near, effort);
    const Status status = Cases(claims, effort).search().status;
    if (status != Status::Found) return {status, {}};
    Point point = claims.point();
    if (std::ranges::all_of(conds, [&](Cond cond) { return point.satisfies(cond); }))
      return {Status::Found, std::move(point)};
    return {};  // a condition has no value there
  } catch (const GivenUp&) {
    return {};
  } catch (const Error& error) {
    if (error.diagnostic.code != "size-overflow") throw;
    return {};
  }
}

}  // namespace onnxport
