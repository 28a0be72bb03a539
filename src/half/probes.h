// Measuring the magnitudes of a graph's values inside the graph, so that none has to be stored.
#pragma once

#include <cmath>

#include "ir/graph.h"

namespace onnxport::half {

/// The peak of a tensor is its largest magnitude. These are the extremes over several runs.
struct Peaks {
  double largest = -1;
  /// Of those above zero.
  double smallest = HUGE_VAL;

  bool is_measured() const { return largest >= 0; }
  /// A negative one stands for a tensor that was empty or not computed, and NaN for infinity.
  void add(double peak);
};

/// Adds a last output to the model, with the peak of each float32 value that is no constant, also
/// in the bodies of If and Loop. Returns the place in it of each value, by id; -1 for none.
Ints add_probes(Model& model);

}  // namespace onnxport::half
