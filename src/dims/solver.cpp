#include "dims/solver.h"

#include <cmath>

#include "dims/bounds.h"
#include "support/lists.h"

namespace onnxport {
namespace {

constexpr double kLargestSize = 0x1p31;
using Box = std::vector<Interval>;

class Search {
 public:
  Search(const std::vector<Cond>& conds, const Point& near)
      : conds_(conds), symbols_(symbols_of(conds)), near_(near), bounder_(symbols_),
        slots_(mapped(conds, [&](Cond cond) { return bounder_.add(cond); })),
        wanted_(mapped(symbols_, [&](Dim symbol) { return near.value(symbol).number(); })) {}

  Solution run(const Ranges& ranges, int budget) {
    boxes_ = {mapped(symbols_, [&](Dim symbol) {
      const Range range = ranges.at(symbol.name());
      const auto low = static_cast<double>(range.low);
      return Interval{low, std::max(low, std::min(static_cast<double>(range.high), kLargestSize))};
    })};
    for (; !boxes_.empty() && budget > 0; --budget) {
      const Box box = std::move(boxes_.back());
      boxes_.pop_back();
      bounder_.run(box);
      if (std::ranges::any_of(slots_, [&](size_t slot) { return bounder_[slot].high == 0; })) continue;
      if (const auto axis = axis_to_split(box)) {
        split(box, *axis);
        continue;
      }
      Point point = nearest_in(box);
      if (std::ranges::all_of(conds_, [&](Cond cond) { return point.satisfies(cond); }))
        return {Solution::Status::Found, std::move(point)};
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
    // Wide ranges are cut near their low end, where real sizes are.
    const double middle = std::floor(std::min((low + high) / 2, 2 * std::max(low, wanted_[axis]) + 16));
    Box lower = box, upper = box;
    lower[axis].high = middle;
    upper[axis].low = middle + 1;
    if (wanted_[axis] <= middle) std::swap(lower, upper);
    boxes_.push_back(std::move(lower));
    boxes_.push_back(std::move(upper));
  }

  Point nearest_in(const Box& box) const {
    Point point = near_;
    for (size_t i = 0; i < box.size(); ++i)
      point.set(symbols_[i].name(), static_cast<int64_t>(std::clamp(wanted_[i], box[i].low, box[i].high)));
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

}  // namespace

Solution solve(const std::vector<Cond>& conds, const Ranges& ranges, const Point& near, int budget) {
  // Alternatives are searched one at a time: together they would multiply their ranges.
  if (!conds.empty() && conds[0].kind() == Kind::Or && conds[0].symbols().size() > 1) {
    Solution outcome{Solution::Status::None, {}};
    for (const Cond alternative : conds[0].args()) {
      Solution found = solve(std::vector{alternative} + part(conds, 1), ranges, near, budget);
      if (found.status == Solution::Status::Found) return found;
      if (found.status == Solution::Status::Unknown) outcome = found;
    }
    return outcome;
  }
  std::vector<Cond> parts;
  for (const Cond cond : conds) parts = parts + (cond.kind() == Kind::And ? cond.args() : std::vector{cond});
  for (const Cond cond : parts)
    if (contains(parts, !cond)) return {Solution::Status::None, {}};
  return Search(parts, near).run(ranges, budget);
}

}  // namespace onnxport
