// Sorting and searching, for the families that build on them.
#pragma once

#include "aten/common.h"

namespace onnxport {

/// The sorted elements and where they came from. Equal ones keep their order, and NaN is largest.
Vals sort(Val x, int64_t axis, bool descending = false);
/// PyTorch's binary search along the last axis of `sorted`, for all values at once.
Val insertion_points(Val sorted, Val values, bool right);

}  // namespace onnxport
