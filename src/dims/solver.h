// Finding sizes that meet conditions, or showing that there are none.
#pragma once

#include "dims/point.h"

namespace onnxport {

struct Solution {
  enum class Status : uint8_t { Found, None, Unknown } status = Status::Unknown;
  Point point;
};

/// How many boxes a search may look at: enough to try each value of one size up to about 16,000.
constexpr int kFullSearch = 32768;

/// Bisects the ranges, dropping each box in which interval arithmetic shows a condition false.
/// The half nearer to `near` comes first, and sizes that no condition names keep its values.
/// Sizes with no upper end are searched up to 2^31. A full search that runs out of boxes goes on
/// by cases on the remainders of the sizes.
Solution solve(const std::vector<Cond>& conds, const Ranges& ranges, const Point& near,
               int budget = kFullSearch);

}  // namespace onnxport
