// Choosing the unseen sizes at which to verify.
#pragma once

#include "trace/capture.h"
#include "trace/signature.h"

namespace onnxport {

/// One comparison of the file with the source.
struct Trial {
  std::string purpose;  // "odd sizes"
  Point sizes;
  /// Why it did not run; empty if it did.
  std::string skipped;
  /// The largest `Comparison::error` of its outputs.
  double error = 0;
  /// Whether it passed only because the source itself moves under rounding noise.
  bool needed_noise = false;
};

constexpr int kMostBranchTrials = 12;

/// Whether `point` has a value for each size in `e`.
bool is_known_at(Expr e, const Point& point);

/// Sizes that meet the requirements and are not among `tried`: a low corner, odd sizes, larger
/// sizes, and the sides of branches that those miss. What would cost too much is marked skipped.
std::vector<Trial> plan_trials(const Capture& capture, const Signature& signature,
                               const std::vector<Point>& tried);

}  // namespace onnxport
