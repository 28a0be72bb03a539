// Finding, for each result of a file, the one in the reference that it should equal.
#pragma once

#include "verify/sketch.h"
#include "verify/watch.h"

namespace onnxport {

struct Sighting : Provenance {
  Sketch sketch;
  /// The tensor itself, if it is only a few integers.
  std::optional<Tensor> numbers;

  /// Null for an input, a weight, and all that a model computes.
  const Node* node() const { return value != nullptr ? value->producer : nullptr; }
};
using Run = std::vector<Sighting>;

/// Adds to `run` all that `program` shows, even if it then throws.
void record(Watchable& program, const Feed& feed, Run& run);

/// The distance that rounding alone stays under, in the coarsest type that the runs compute in.
double rounding_level(const Run& a, const Run& b);

struct Pair {
  size_t other;  // the position in the reference's run
  double error;
};
using Pairs = std::vector<std::optional<Pair>>;

/// One entry for each sighting of `file`. Results pair up by content: first those that are equal up
/// to `level`, and then those that are each other's nearest. Names count where the files prove to
/// use them alike.
Pairs pair_up(const Run& file, const Run& reference, double level, const Interrupt& interrupt);

}  // namespace onnxport
