// Questions about the sizes at which a model runs.
#pragma once

#include "driver/axes.h"

namespace onnxport {

/// An axis of length 1 broadcasts against any other, which hides how axes depend on each other. So
/// all but `extent` ask about the sizes where nothing is 1 that need not be. What the solver cannot
/// decide counts as possible.
class LegalSizes {
 public:
  explicit LegalSizes(const Captured& captured);

  /// From here on, `symbol` is `value`.
  void replace(Dim symbol, Dim value);
  const std::vector<std::pair<Dim, Dim>>& replaced() const { return replaced_; }
  /// Those that were not replaced.
  const Dims& symbols() const { return symbols_; }
  const Point& example() const { return seen_[0]; }
  /// Legal sizes near the example.
  const Point& typical() const { return typical_; }

  bool is_constrained(Dim symbol) const;
  /// Whether some requirement on both holds of itself once they are equal.
  bool is_eased_by_tying(Dim a, Dim b) const;
  Solution find(Cond cond) const;
  bool is_possible(Cond cond) const { return find(cond).status != Solution::Status::None; }
  bool always(Cond cond);
  /// The same, if the examples agree.
  bool always_as_seen(Cond cond);

  /// The largest number that divides every change of `symbol`.
  int64_t step(Dim symbol) const;
  /// The smallest multiple of `step` by which `symbol` can keep growing. It is larger where the
  /// model takes some sizes between multiples too, such as 32*n + 1.
  int64_t period(Dim symbol, int64_t step) const;
  /// The lowest and the highest value of `symbol`, among those that are whole steps from the
  /// example.
  Range extent(Dim symbol, int64_t step) const;
  /// The line that requires most of `symbol`.
  Location reason_for(Dim symbol) const;

 private:
  void gather_facts();

  Dims symbols_;
  std::vector<std::pair<Dim, Dim>> replaced_;
  Ranges ranges_;
  std::vector<Cond> conds_;
  std::vector<Requirement> requirements_;
  std::vector<Point> seen_;
  /// Found so far. They refute most claims without a search.
  std::vector<Point> witnesses_;
  std::optional<Facts> facts_;
  Cond none_is_one_;
  Point typical_;
  int undecided_ = 0;
};

}  // namespace onnxport
