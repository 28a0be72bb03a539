// What moving a model to half precision did.
#pragma once

#include <optional>

#include "support/diagnostic.h"

namespace onnxport {

struct KeptNode {
  std::string name;  // its own, or else that of its first result
  std::string op;
  Location where;
};

/// The nodes that stay in float32 for one reason.
struct Kept {
  std::string_view reason;  // such as "overflow"
  std::string_view text;
  std::vector<KeptNode> nodes;
};

struct HalfReport {
  /// The nodes that computed in float32, and those of them that now do in float16.
  size_t nodes = 0, half_nodes = 0;
  /// The same for convolutions and matrix products, and for the elements of weights.
  size_t products = 0, half_products = 0;
  size_t weights = 0, half_weights = 0;
  size_t casts = 0;
  std::vector<Kept> kept;
  /// How many inputs the ranges were measured on, and whether onnxport made up all of them.
  size_t samples = 0;
  bool made_up = false;
  double tolerance = 0;
  /// The largest against the float32 graph. Unset if verification is off.
  std::optional<double> error;
  /// That of the float32 graph against the source, if the two were compared.
  std::optional<double> full_error;
};

/// Lines for a report's text.
std::vector<std::string> lines_of(const HalfReport& report);

}  // namespace onnxport
