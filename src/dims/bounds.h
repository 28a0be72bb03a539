// Interval arithmetic on expressions.
#pragma once

#include <array>
#include <limits>
#include <span>
#include <unordered_map>

#include "dims/expr.h"

namespace onnxport {

/// Inclusive. Doubles hold integers exactly up to 2^53 and have infinities. A bool is 0 or 1.
struct Interval {
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  double low = -kInfinity;
  double high = kInfinity;

  bool is_point() const { return low == high; }
};

/// Expressions compiled once, to be bounded over many boxes of sizes.
class Bounder {
 public:
  /// `symbols` gives the order of the intervals in a box.
  explicit Bounder(Dims symbols) : symbols_(std::move(symbols)) {}

  /// The slot that holds the bounds of `e` after each `run`.
  size_t add(Expr e, int effort = 3);
  void run(std::span<const Interval> box);
  Interval operator[](size_t slot) const { return values_[slot]; }

 private:
  /// A second view of a sum that sees what its terms have in common, as in `n - 7 * (n // 7)`.
  struct Relaxation {
    enum class Form : uint8_t {
      None,
      Scaled,  // scale * sum == slots[0] + slack
      Larger,  // of slots[0] and slots[1]
      Smaller,
      Between,   // slots[0] and slots[1], unless slots[2] is negative
      Factored,  // slots[0] * slots[1] + slack
    } form = Form::None;
    std::array<size_t, 3> slots{};
    double scale = 1;
    Interval slack;
  };
  struct Step {
    Expr expr;
    std::vector<size_t> args;
    Relaxation relaxation;
  };

  Relaxation relax(Expr sum, int effort);
  Relaxation relax_products(Expr sum, int effort);
  Interval bound(const Step& step, std::span<const Interval> box) const;
  Interval bound_sum(const Step& step) const;

  Dims symbols_;
  std::vector<Step> steps_;
  std::vector<Interval> values_;
  std::unordered_map<Expr, size_t> slots_;
};

/// Bounds that hold at all sizes, whatever the declared ranges.
Interval universal_bounds(Expr e);

}  // namespace onnxport
