// Seeing the inner results of a run, one at a time.
#pragma once

#include "verify/files.h"

namespace onnxport {

/// Where a tensor stands in a run.
struct Provenance {
  /// Null unless the program is a file.
  const Value* value = nullptr;
  /// May be null.
  std::shared_ptr<const Location> where;
  /// In a file, the earlier sightings that it was computed from, by their position.
  std::vector<size_t> reads;
  bool is_weight = false;
};

/// The tensor may change once this returns. False asks for no more.
using Watcher = std::function<bool(const Tensor&, const Provenance&)>;

/// A program that can show its weights and inner results. A `Source` may also be one.
class Watchable {
 public:
  virtual ~Watchable() = default;
  /// The same inputs give the same sightings. Throws Error if the program fails.
  virtual void watch(const Feed& feed, const Watcher& watcher) = 0;
};

}  // namespace onnxport
