#include "driver/legal_sizes.h"

namespace onnxport {
namespace {

using Status = Solution::Status;

/// A size that can reach this counts as having no upper end.
constexpr int64_t kHuge = int64_t{1} << 24;
/// Each claim that stays undecided takes a full search.
constexpr int kMostUndecided = 16;
constexpr int64_t kLongestPeriod = 256, kSamples = 64;

/// The first number from `low` on that passes `test`, which `high` does.
int64_t first_passing(int64_t low, int64_t high, const std::function<bool(int64_t)>& test) {
  while (low < high) {
    const int64_t middle = std::midpoint(low, high);
    if (test(middle))
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

}  // namespace

LegalSizes::LegalSizes(const Captured& captured)
    : symbols_(mapped(captured.signature.origins, &SizeOrigin::symbol)),
      ranges_(captured.signature.ranges),
      conds_(mapped(captured.capture.requirements, &Requirement::whole)),
      requirements_(captured.capture.requirements),
      seen_(mapped(captured.examples, &Example::sizes)) {
  gather_facts();
}

void LegalSizes::gather_facts() {
  facts_.emplace(ranges_, example());
  for (const Cond cond : conds_) facts_->know(cond);
  none_is_one_ = Expr::boolean(true);
  typical_ = example();
  for (const Dim symbol : symbols_) {
    const Cond more = none_is_one_ & ge(symbol, 2);
    const Solution found =
        typical_.satisfies(more) ? Solution{Status::Found, typical_} : facts_->find(more, typical_);
    if (found.status != Status::Found) continue;
    none_is_one_ = more;
    typical_ = found.point;
  }
  witnesses_ = {typical_};
}

void LegalSizes::replace(Dim symbol, Dim value) {
  const Range range = ranges_.at(symbol.name());
  if (range.low > 1) conds_.push_back(ge(symbol, range.low));
  if (range.high != Range::kUnbounded) conds_.push_back(le(symbol, range.high));
  for (Cond& cond : conds_) cond = substitute(cond, [&](Dim s) { return s == symbol ? value : s; });
  std::erase(symbols_, symbol);
  replaced_.emplace_back(symbol, value);
  gather_facts();
}

bool LegalSizes::is_constrained(Dim symbol) const {
  return std::ranges::any_of(conds_, [&](Cond cond) { return contains(cond.symbols(), symbol); });
}

bool LegalSizes::is_eased_by_tying(Dim a, Dim b) const {
  return std::ranges::any_of(conds_, [&](Cond cond) {
    if (!contains(cond.symbols(), a) || !contains(cond.symbols(), b)) return false;
    const Cond tied = substitute(cond, [&](Dim s) { return s == a ? b : s; });
    return solve({!tied}, ranges_, example()).status == Status::None;
  });
}

Solution LegalSizes::find(Cond cond) const { return facts_->find(cond & none_is_one_, typical_); }

bool LegalSizes::always(Cond cond) {
  const auto holds = [&](const Point& point) { return point.satisfies(cond); };
  if (!std::ranges::all_of(witnesses_, holds) || undecided_ == kMostUndecided) return false;
  const Solution other = find(!cond);
  if (other.status == Status::Found) witnesses_.push_back(other.point);
  if (other.status == Status::Unknown) ++undecided_;
  return other.status == Status::None;
}

bool LegalSizes::always_as_seen(Cond cond) {
  return std::ranges::all_of(seen_, [&](const Point& point) { return point.satisfies(cond); }) &&
         always(cond);
}

int64_t LegalSizes::step(Dim symbol) const {
  const int64_t start = example().integer(symbol);
  // Small sizes shrink to 1 inside the model, and then pass by broadcasting too.
  const Cond side = is_possible(gt(symbol, start)) ? ge(symbol, start) : le(symbol, start);
  int64_t step = 0;
  for (const Point& point : seen_) step = std::gcd(step, point.integer(symbol) - start);
  while (step != 1) {
    const Solution off =
        find(side & ne(step == 0 ? symbol - start : floor_mod(symbol - start, step), 0));
    if (off.status != Status::Found) return off.status == Status::None && step > 0 ? step : 1;
    step = std::gcd(step, off.point.integer(symbol) - start);
  }
  return 1;
}

int64_t LegalSizes::period(Dim symbol, int64_t step) const {
  std::vector<Cond> own = conds_;
  std::erase_if(own, [&](Cond cond) { return cond.symbols() != Dims{symbol}; });
  if (own.empty()) return step;
  const Cond legal = all_of(own);
  const int64_t start = example().integer(symbol), high = extent(symbol, step).high;
  Point point;
  for (int64_t period = step; period <= kLongestPeriod && start + 2 * period <= high;
       period += step) {
    const auto misses = std::ranges::count_if(iota(1, kSamples), [&](int64_t k) {
      point.set(symbol.name(), start + k * period);
      return start + k * period <= high && !point.satisfies(legal);
    });
    const auto is_in_step = [&](const Point& seen) {
      return (seen.integer(symbol) - start) % period == 0;
    };
    // One size that the model rejects is no pattern.
    if (misses <= (period == step ? 1 : 0) && std::ranges::all_of(seen_, is_in_step)) return period;
  }
  return step;
}

Range LegalSizes::extent(Dim symbol, int64_t step) const {
  const int64_t start = example().integer(symbol);
  const auto reaches = [&](Cond cond) {
    const Cond in_step = eq(floor_mod(symbol - start, step), 0);
    return facts_->find(cond & in_step, example()).status != Status::None;
  };
  const auto is_above_all = [&](int64_t n) { return !reaches(gt(symbol, n)); };
  Range range = ranges_.at(symbol.name());
  range.low = first_passing(range.low, start, [&](int64_t n) { return reaches(le(symbol, n)); });
  if (const int64_t end = std::min(range.high, kHuge); start <= end && is_above_all(end))
    range.high = first_passing(start, end, is_above_all);
  return range;
}

Location LegalSizes::reason_for(Dim symbol) const {
  const Requirement* best = nullptr;
  for (const Requirement& each : requirements_)
    if (contains(each.cond.symbols(), symbol) &&
        (best == nullptr || each.cond.symbols().size() < best->cond.symbols().size()))
      best = &each;
  return best != nullptr ? best->where : Location();
}

}  // namespace onnxport
