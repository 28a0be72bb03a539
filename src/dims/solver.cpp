// Which search gets a question, and in what order.
#include "dims/solver.h"

#include "dims/search.h"
#include "support/lists.h"

namespace onnxport {
namespace {

using Status = Solution::Status;

constexpr int64_t kLargestSize = int64_t{1} << 31;
/// Most questions about input sizes are settled within this many boxes.
constexpr int kFirstBoxes = 256;
/// Boxes times conditions. With anonymous symbols, more boxes seldom help.
constexpr int kLastResort = 1024;

Solution solve_for_input_sizes(const std::vector<Cond>& conds, const Ranges& ranges,
                               const Point& near, int budget) {
  Solution first = solve_by_boxes(conds, ranges, near, std::min(budget, kFirstBoxes));
  if (first.status != Status::Unknown) return first;
  Solution related = solve_by_relations(conds, ranges, near);
  if (related.status == Status::None || budget <= kFirstBoxes) return related;
  // Boxes come nearer to `near` where the arithmetic is not linear.
  Solution full = solve_by_boxes(conds, ranges, near, budget);
  return full.status != Status::Unknown ? full : related;
}

/// For conditions of which some name anonymous symbols, and `on_inputs` do not.
Solution solve_for_any_symbols(const std::vector<Cond>& conds, const std::vector<Cond>& on_inputs,
                               const Ranges& ranges, const Point& near, int budget) {
  Solution found = solve_by_relations(conds, ranges, near);
  if (found.status != Status::Unknown) return found;
  // A question about input sizes gets the full search, whatever else is tied to them.
  if (!has_unnamed_symbol(conds[0])) {
    Solution sizes = solve_by_boxes(on_inputs, ranges, near, budget);
    if (sizes.status == Status::None) return sizes;
    if (sizes.status == Status::Found && sizes.point != near)
      found = solve_by_relations(conds, ranges, sizes.point);
    if (found.status != Status::Unknown) return found;
  }
  return solve_by_boxes(conds, ranges, near,
                        std::min(budget, kLastResort / static_cast<int>(conds.size())));
}

}  // namespace

Range searched_range(Dim symbol, const Ranges& ranges) {
  const auto declared = ranges.find(symbol.name());
  if (declared == ranges.end() && symbol.is_variable()) return {.low = INT64_MIN};
  const Range range = declared != ranges.end() ? declared->second : Range{.low = 0};
  // An anonymous size may be a number read from a tensor, such as a sum of indices.
  if (is_unnamed(symbol)) return range;
  return {range.low, std::max(range.low, std::min(range.high, kLargestSize))};
}

Point sizes_of(const Point& point) {
  Point copy;
  for (const auto& [name, size] : point.sizes()) copy.set(name, size);
  return copy;
}

Solution solve(const std::vector<Cond>& conds, const Ranges& ranges, const Point& near,
               int budget) {
  std::vector<Cond> on_inputs = conds;
  if (std::erase_if(on_inputs, has_unnamed_symbol) == 0)
    return solve_for_input_sizes(conds, ranges, near, budget);
  Solution found = solve_for_any_symbols(conds, on_inputs, ranges, near, budget);
  if (found.status != Status::Found) return found;
  // The model may be run at the point, so no size may grow past what fits in memory.
  for (const Cond cond : conds)
    for (const Expr symbol : cond.symbols())
      if (is_unnamed(symbol) && !symbol.is_variable() &&
          found.point.integer(symbol) > std::max(kLargestSize, near.integer(symbol)))
        return {};
  return found;
}

}  // namespace onnxport
