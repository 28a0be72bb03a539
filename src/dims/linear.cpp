#include "dims/linear.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace onnxport {
namespace {

constexpr Wide kLargestCoefficient = Wide{1} << 31;
constexpr Wide kLargestValue = Wide{1} << 80;
constexpr int kMostPromotions = 2;

/// Over the integers, 2*x - 1 >= 0 is x - 1 >= 0.
Linear tightened(Linear row) {
  int64_t divisor = 0;
  for (const auto& entry : row.entries) divisor = std::gcd(divisor, entry.coefficient);
  if (divisor <= 1) return row;
  for (auto& entry : row.entries) entry.coefficient /= divisor;
  row.constant = floor_wide(row.constant, divisor);
  return row;
}

}  // namespace

Wide limited(Wide value) {
  if (value > kLargestValue || value < -kLargestValue) throw GivenUp();
  return value;
}

int64_t as_coefficient(Wide value) {
  if (value > kLargestCoefficient || value < -kLargestCoefficient) throw GivenUp();
  return static_cast<int64_t>(value);
}

Wide floor_wide(Wide a, Wide b) {
  if (b == 1) return a;
  const Wide quotient = a / b;
  return quotient * b != a && (a < 0) != (b < 0) ? quotient - 1 : quotient;
}

Linear combine(Wide a, const Linear& x, Wide b, const Linear& y) {
  Linear sum{{}, limited(as_coefficient(a) * x.constant + as_coefficient(b) * y.constant)};
  sum.entries.reserve(x.entries.size() + y.entries.size());
  auto p = x.entries.begin(), q = y.entries.begin();
  while (p != x.entries.end() || q != y.entries.end()) {
    const Variable in_x = p != x.entries.end() ? p->variable : SIZE_MAX;
    const Variable in_y = q != y.entries.end() ? q->variable : SIZE_MAX;
    Wide coefficient = 0;
    if (in_x <= in_y) coefficient += a * (p++)->coefficient;
    if (in_y <= in_x) coefficient += b * (q++)->coefficient;
    if (coefficient != 0)
      sum.entries.push_back({std::min(in_x, in_y), as_coefficient(coefficient)});
  }
  return sum;
}

void Inequalities::grow_to(size_t count) {
  while (columns_.size() < count) {
    turns_.push_back(columns_.size());
    columns_.push_back({.turn = columns_.size()});
  }
}

void Inequalities::add(Linear row, const Reasons& reasons) {
  grow_to(row.entries.back().variable + 1);
  file({tightened(std::move(row)), reasons});
}

size_t Inequalities::file(Row row) {
  const Linear::Entry last = std::ranges::max(
      row.linear.entries, {}, [&](const auto& entry) { return columns_[entry.variable].turn; });
  row.leading = last.coefficient;
  columns_[last.variable].rows.push_back(std::move(row));
  return columns_[last.variable].turn;
}

void Inequalities::retract(size_t depth) {
  for (Column& column : columns_)
    std::erase_if(column.rows, [&](const Row& row) { return row.reasons[depth]; });
}

std::pair<Inequalities::Bound, Inequalities::Bound> Inequalities::bounds_of(
    Variable variable, const Values& values) const {
  Bound low, high;
  for (const Row& row : columns_[variable].rows) {
    const Wide rest = row.linear.at(values) - row.leading * values[variable];
    const Wide room = floor_wide(rest, std::abs(row.leading));
    if (row.leading > 0 && (low.row == nullptr || -room > low.value)) low = {&row, -room};
    if (row.leading < 0 && (high.row == nullptr || room < high.value)) high = {&row, room};
  }
  return {low, high};
}

/// Gives `variable` the first turn. The others are then eliminated before it, which is exact where
/// their coefficients are 1.
void Inequalities::promote(Variable variable) {
  std::erase(turns_, variable);
  turns_.insert(turns_.begin(), variable);
  for (size_t turn = 0; turn < turns_.size(); ++turn) columns_[turns_[turn]].turn = turn;
  for (Row& row : std::exchange(columns_[variable].rows, {})) file(std::move(row));
}

Inequalities::Outcome Inequalities::settle(Values& values,
                                           const std::function<Wide(Variable)>& wish) {
  constexpr size_t kStepsToEliminate = 16;
  grow_to(values.size());
  for (size_t turn = 0; turn < turns_.size();) {
    const Variable variable = turns_[turn];
    effort_.spend(1 + columns_[variable].rows.size());
    const auto [low, high] = bounds_of(variable, values);
    if (low.row == nullptr || high.row == nullptr || low.value <= high.value) {
      Wide value = wish(variable);
      if (low.row != nullptr) value = std::max(value, low.value);
      if (high.row != nullptr) value = std::min(value, high.value);
      values[variable] = limited(value);
      ++turn;
      continue;
    }
    effort_.spend(kStepsToEliminate);
    const int64_t shared = std::gcd(low.row->leading, high.row->leading);
    Row implied{tightened(combine(-high.row->leading / shared, low.row->linear,
                                  low.row->leading / shared, high.row->linear)),
                low.row->reasons | high.row->reasons};
    if (implied.linear.at(values) < 0) {
      if (implied.linear.entries.empty()) return {Outcome::Status::Contradiction, implied.reasons};
      turn = file(std::move(implied));
    } else if (columns_[variable].promotions++ < kMostPromotions) {
      promote(variable);
      turn = 0;
    } else {
      return {Outcome::Status::Gap, {}, Linear::of(variable) - low.value};
    }
  }
  return {};
}

}  // namespace onnxport
