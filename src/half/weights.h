// Constants in float16.
#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace onnxport::half {

/// Converts each constant of a model once, for all of its copies.
class Weights {
 public:
  struct Entry {
    Tensor half;
    double peak = 0;
    /// Whether float16 holds it about as well as it holds ordinary numbers.
    bool fits = true;
  };

  /// For a float32 constant.
  const Entry& operator[](const Value* constant);

 private:
  std::unordered_map<size_t, Entry> entries_;
};

}  // namespace onnxport::half
