// Linear inequalities over the integers. Private to this layer.
#pragma once

#include <bitset>
#include <cstdint>
#include <functional>
#include <vector>

namespace onnxport {

using Wide = __int128;
using Variable = size_t;
using Values = std::vector<Wide>;

/// Thrown when the work or the numbers outgrow their limits. It proves nothing.
struct GivenUp : std::exception {};

class Effort {
 public:
  explicit Effort(int64_t steps) : left_(steps) {}
  void allow(size_t steps) { left_ += static_cast<int64_t>(steps); }
  void spend(size_t steps) {
    left_ -= static_cast<int64_t>(steps);
    if (left_ < 0) throw GivenUp();
  }

 private:
  int64_t left_;
};

/// Coefficients stay within 2^31, and constants and values within 2^80, so no sum overflows.
struct Linear {
  struct Entry {
    Variable variable;
    int64_t coefficient;
  };

  static Linear of(Variable variable) { return {{{variable, 1}}, 0}; }
  Wide at(const Values& values) const {
    Wide total = constant;
    for (const auto& [variable, coefficient] : entries) total += coefficient * values[variable];
    return total;
  }

  std::vector<Entry> entries;  // ordered by variable
  Wide constant = 0;
};

/// `value`, if it is small enough to be a value or a constant.
Wide limited(Wide value);
int64_t as_coefficient(Wide value);
Wide floor_wide(Wide a, Wide b);

/// a*x + b*y
Linear combine(Wide a, const Linear& x, Wide b, const Linear& y);
inline Linear operator-(const Linear& x, const Linear& y) { return combine(1, x, -1, y); }
inline Linear operator-(const Linear& x) { return combine(-1, x, 0, {}); }
inline Linear operator-(Linear x, Wide constant) {
  x.constant = limited(x.constant - constant);
  return x;
}

constexpr size_t kMostCases = 256;
/// The open case splits, by depth, from which something follows.
using Reasons = std::bitset<kMostCases>;

/// Rows that say `linear >= 0`, and values that meet them. Variables get values in turn. Where two
/// rows leave one no room, it is eliminated between them, as Fourier and Motzkin do, and the new
/// row corrects the earlier variables.
class Inequalities {
 public:
  struct Outcome {
    enum class Status : uint8_t { Met, Contradiction, Gap } status = Status::Met;
    Reasons reasons;  // of a contradiction
    /// At a gap, only a fraction fits a variable. This row and its negation each exclude it.
    Linear cut;
  };

  explicit Inequalities(Effort& effort) : effort_(effort) {}

  /// `row` must have a variable.
  void add(Linear row, const Reasons& reasons);
  /// Drops the rows that follow from the case split at `depth`.
  void retract(size_t depth);
  /// Gives each of `values` what is nearest to its wish, which may depend on the earlier ones.
  Outcome settle(Values& values, const std::function<Wide(Variable)>& wish);

 private:
  struct Row {
    Linear linear;
    Reasons reasons;
    int64_t leading = 0;  // the coefficient of the variable whose turn comes last
  };
  struct Column {
    std::vector<Row> rows;  // those that it leads
    size_t turn = 0;
    int promotions = 0;
  };
  struct Bound {
    const Row* row = nullptr;
    Wide value = 0;
  };

  void grow_to(size_t count);
  /// Returns the turn of the variable that leads it.
  size_t file(Row row);
  std::pair<Bound, Bound> bounds_of(Variable variable, const Values& values) const;
  void promote(Variable variable);

  Effort& effort_;
  std::vector<Column> columns_;
  std::vector<Variable> turns_;
};

}  // namespace onnxport
