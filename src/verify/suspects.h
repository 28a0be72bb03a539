// Reading off the errors along a graph where they start.
#pragma once

#include "verify/pairing.h"

namespace onnxport {

/// A place where the error rises. Positions are those in the file's run.
struct Suspect {
  /// The first result there that differs from its counterpart.
  size_t shown_by = 0;
  /// The likeliest cause: that result, or one before it that has no counterpart.
  size_t cause = 0;
  /// How many nodes may be the cause.
  size_t choices = 1;
  /// A weight that `cause` reads, and the reference lacks.
  const Value* stray_weight = nullptr;
  double error_before = 0, error = 0;
};

/// The rises on the way to the sighting `wrong`, which must have a pair, in the order in which they
/// are met. Errors up to `level` are rounding.
std::vector<Suspect> find_suspects(const Run& file, const Run& reference, const Pairs& pairs,
                                   size_t wrong, double level);

/// The rises whose error falls below `level` on the way, but stays well above what it was before.
std::vector<Suspect> find_faded_suspects(const Run& file, const Run& reference, const Pairs& pairs,
                                         size_t wrong, double level);

}  // namespace onnxport
