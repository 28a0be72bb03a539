// Sorting things that depend on each other.
#pragma once

#include <cstddef>
#include <vector>

namespace onnxport {

struct Ordering {
  /// Each item after those that it needs. Items that are in order already stay as they are.
  std::vector<size_t> order;
  /// If not empty, there is no order: each of these needs the next, and the last the first.
  std::vector<size_t> cycle;
};

/// `needs[i]` lists what item `i` needs. It takes linear time and does not recurse.
Ordering order_by_needs(const std::vector<std::vector<size_t>>& needs);

}  // namespace onnxport
