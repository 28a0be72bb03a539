// Bisection with interval arithmetic.
#include <cmath>

#include "dims/bounds.h"
#include "dims/search.h"
#include "support/diagnostic.h"
#include "support/lists.h"

namespace onnxport {
namespace {

constexpr int64_t kFarthest = int64_t{1} << 62;
constexpr int64_t kMostRemainders = 1024;
constexpr int kSearchPerRemainder = 256;
using Box = std::vector<Interval>;

/// Intervals trust no number past 2^53, so a symbol loses nothing by ends that leave room to add.
Range range_of(Dim symbol, const Ranges& ranges) {
  const Range range = searched_range(symbol, ranges);
  return {std::max(range.low, -kFarthest), std::min(range.high, kFarthest)};
}

class Search {
 public:
  Search(const std::vector<Cond>& conds, const Point& near)
      : conds_(conds),
        symbols_(symbols_of(conds)),
        near_(near),
        bounder_(symbols_),
        slots_(mapped(conds, [&](Cond cond) { return bounder_.add(cond); })),
        wanted_(mapped(symbols_, [&](Dim symbol) { return near.value(symbol).number(); })) {}

  Solution run(const Ranges& ranges, int budget) {
    boxes_ = {mapped(symbols_, [&](Dim symbol) {
      const Range range = range_of(symbol, ranges);
      return Interval{static_cast<double>(range.low), static_cast<double>(range.high)};
    })};
    for (; !boxes_.empty() && budget > 0; --budget) {
      const Box box = std::move(boxes_.back());
      boxes_.pop_back();
      bounder_.run(box);
      if (std::ranges::any_of(slots_, [&](size_t slot) { return bounder_[slot].high == 0; }))
        continue;
      if (const auto axis = axis_to_split(box)) {
        split(box, *axis);
        continue;
      }
      Point point = nearest_in(box);
      if (std::ranges::all_of(conds_, [&](Cond cond) { return point.satisfies(cond); }))
        return {Solution::Status::Found, std::move(point)};
      // Bounds ignore division by zero, so other sizes in the box may still do.
      const auto wide = std::ranges::find_if_not(box, &Interval::is_point);
      if (wide != box.end()) split(box, wide - box.begin());
    }
    return {boxes_.empty() ? Solution::Status::None : Solution::Status::Unknown, {}};
  }

 private:
  static Dims symbols_of(const std::vector<Cond>& conds) {
    Dims symbols;
    for (const Cond cond : conds)
      for (const Dim symbol : cond.symbols())
        if (!contains(symbols, symbol)) symbols.push_back(symbol);
    return symbols;
  }

  /// The widest size of the open condition with the fewest boxes left to try. Settling conditions
  /// one by one keeps the search one-dimensional when they name different sizes.
  std::optional<size_t> axis_to_split(const Box& box) const {
    std::optional<size_t> best;
    size_t fewest = SIZE_MAX;
    const auto width = [&](size_t axis) { return box[axis].high - box[axis].low; };
    for (size_t i = 0; i < conds_.size(); ++i) {
      if (bounder_[slots_[i]].is_point()) continue;
      std::optional<size_t> widest;
      size_t open = 0;
      for (const Dim symbol : conds_[i].symbols()) {
        const size_t axis = std::ranges::find(symbols_, symbol) - symbols_.begin();
        if (width(axis) == 0) continue;
        ++open;
        if (!widest || width(axis) > width(*widest)) widest = axis;
      }
      if (widest && open < fewest) {
        best = widest;
        fewest = open;
      }
    }
    return best;
  }

  void split(const Box& box, size_t axis) {
    const auto [low, high] = box[axis];
    // Wide ranges are cut near zero, where real sizes are.
    const double reach = 2 * std::max({low, -high, std::abs(wanted_[axis])}) + 16;
    const double middle = std::floor(std::clamp((low + high) / 2, -reach, reach));
    Box lower = box, upper = box;
    lower[axis].high = middle;
    upper[axis].low = middle + 1;
    if (wanted_[axis] <= middle) std::swap(lower, upper);
    boxes_.push_back(std::move(lower));
    boxes_.push_back(std::move(upper));
  }

  Point nearest_in(const Box& box) const {
    Point point = sizes_of(near_);
    for (size_t i = 0; i < box.size(); ++i)
      point.set(symbols_[i].name(),
                static_cast<int64_t>(std::clamp(wanted_[i], box[i].low, box[i].high)));
    return point;
  }

  const std::vector<Cond>& conds_;
  Dims symbols_;
  const Point& near_;
  Bounder bounder_;
  std::vector<size_t> slots_;
  std::vector<double> wanted_;
  std::vector<Box> boxes_;
};

/// A step of `symbol` after which each division by a constant in `e` has the same remainder again.
int64_t period_of(Expr e, Dim symbol, std::unordered_map<Expr, int64_t>& known) {
  if (!contains(e.symbols(), symbol)) return 1;
  if (const auto found = known.find(e); found != known.end()) return found->second;
  const auto capped = [](int64_t period) { return std::min(period, kMostRemainders + 1); };
  int64_t period = 1;
  for (const Expr arg : e.args()) period = capped(std::lcm(period, period_of(arg, symbol, known)));
  if (e.kind() == Kind::FloorDiv && e.arg(1).is_constant()) period *= capped(e.arg(1).integer());
  return known[e] = capped(period);
}

/// Writes a size as period * n + remainder for each remainder in turn. That removes its divisions,
/// and so settles claims that intervals could only check size by size.
Solution solve_by_remainders(const std::vector<Cond>& conds, const Ranges& ranges,
                             const Point& near, int64_t most_cases) {
  for (const Dim symbol : conds[0].symbols()) {
    std::unordered_map<Expr, int64_t> periods;
    int64_t period = period_of(all_of(conds), symbol, periods);
    if (period > most_cases) period = period_of(conds[0], symbol, periods);
    if (period == 1 || period > most_cases) continue;
    const Range range = range_of(symbol, ranges);
    Point scaled_near = sizes_of(near);
    scaled_near.set(symbol.name(), near.integer(symbol) / period);
    for (int64_t remainder = 0; remainder < period; ++remainder) {
      Ranges scaled = ranges;
      const Range steps =
          scaled[symbol.name()] = {ceil_div(range.low - remainder, period).integer(),
                                   floor_div(range.high - remainder, period).integer()};
      if (steps.low > steps.high) continue;
      const Dim size = period * symbol + remainder;
      const auto simpler = mapped(conds, [&](Cond cond) {
        return substitute(cond, [&](Dim other) { return other == symbol ? size : other; });
      });
      Solution found = solve_by_boxes(simpler, scaled, scaled_near, kSearchPerRemainder);
      if (found.status == Solution::Status::Unknown)
        found = solve_by_remainders(simpler, scaled, scaled_near, most_cases / period);
      if (found.status == Solution::Status::Found)
        found.point.set(symbol.name(), found.point.integer(size));
      if (found.status != Solution::Status::None) return found;
    }
    return {Solution::Status::None, {}};
  }
  return {};
}

}  // namespace

Solution solve_by_boxes(const std::vector<Cond>& conds, const Ranges& ranges, const Point& near,
                        int budget) {
  // Alternatives are searched one at a time: together they would multiply their ranges.
  if (!conds.empty() && conds[0].kind() == Kind::Or && conds[0].symbols().size() > 1) {
    Solution outcome{Solution::Status::None, {}};
    for (const Cond alternative : conds[0].args()) {
      Solution found =
          solve_by_boxes(std::vector{alternative} + part(conds, 1), ranges, near, budget);
      if (found.status == Solution::Status::Found) return found;
      if (found.status == Solution::Status::Unknown) outcome = found;
    }
    return outcome;
  }
  std::vector<Cond> parts;
  for (const Cond cond : conds)
    parts = parts + (cond.kind() == Kind::And ? cond.args() : std::vector{cond});
  for (const Cond cond : parts)
    if (contains(parts, !cond)) return {Solution::Status::None, {}};
  if (std::ranges::any_of(parts, has_real_symbol)) return {};
  Solution found = Search(parts, near).run(ranges, budget);
  if (found.status != Solution::Status::Unknown || budget < kFullSearch) return found;
  try {
    return solve_by_remainders(conds, ranges, near, kMostRemainders);
  } catch (const Error&) {
    return found;  // for some remainder, a condition has no value
  }
}

}  // namespace onnxport
