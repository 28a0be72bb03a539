// Holding a written file against its source.
#pragma once

#include "verify/plan.h"
#include "verify/programs.h"

namespace onnxport {

struct Verification {
  std::string runtime;
  std::vector<Trial> trials;
  /// Outputs in which the source gave nothing but NaN and infinity, so that agreeing shows little.
  std::vector<std::string> never_finite;
  /// Whether the random operators of both files were given the same seeds.
  bool seeded = false;

  double largest_error() const;
};

/// Real inputs, and the sizes that they have.
struct Example {
  Tensors inputs;
  Point sizes;
};

/// The code of the Error for a node of the user's that the runtime does not have.
constexpr std::string_view kLacksCustomNode = "lacks-custom-node";

}  // namespace onnxport
