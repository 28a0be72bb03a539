// How magnitudes follow the sizes, beyond those at which they were measured.
#pragma once

#include "half/half.h"

namespace onnxport::half {

/// The factors by which a value's peaks may rise and fall at the largest declared sizes.
struct Drift {
  double rise = 1;
  double fall = 1;
};

/// For each value, by id. It follows positions, sizes, sums over open axes and totals in loops.
std::vector<Drift> drifts(const Model& model, const std::vector<Sample>& samples,
                          const Ranges& ranges);

}  // namespace onnxport::half
