// Positions and counts that follow from the values of tensors.
#pragma once

#include "aten/common.h"

namespace onnxport {

/// For each axis of `mask`, the coordinates of its elements that are not zero.
Vals coordinates_of(Val mask);
/// 0, 1, ... up to the value of an integer tensor of no axes.
Val arange_to(Val count);

/// The sums of the first 1, 2, ... elements along `axis`, in int64.
Val running_count(Val counts, int64_t axis = 0);
/// For each of `size` bins, the sum of the weights that go to it. One weight serves for all.
Val tally(Val bins, Val weights, Dim size);

/// Runs of given lengths, laid end to end: for each element, its run and its place in that run.
struct Runs {
  Val run, place;
};
/// `total` is the sum of the lengths, if that is known.
Runs runs_of(Val lengths, std::optional<Dim> total = std::nullopt);
/// For each of `total` elements, how many of `starts` are at or before it.
Val starts_passed(Val starts, Dim total);

}  // namespace onnxport
