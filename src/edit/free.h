// Letting a size vary that a file has fixed.
#pragma once

#include "ir/graph.h"

namespace onnxport::edit {

/// Fixed axes of the inputs that are to vary together.
struct FreedSize {
  std::string label;
  int64_t old = 0;
  /// Positions of inputs, each with an axis.
  std::vector<std::pair<size_t, int64_t>> axes;
  /// Whether it counts samples, each of which must come out as it does from the source.
  bool is_batch = false;
  /// For a batch, set by `free_size`: the axis on which each output has it, if any.
  std::vector<std::optional<int64_t>> output_axes;
  /// Set by `free_size`: the nodes that had the size as a constant.
  std::vector<std::string> repaired;
};

/// Runs between `opset::raise` and `opset::lower`. It throws, naming the node, unless it can follow
/// the size through the whole graph. Afterwards only declarations are to be trusted, not types.
void free_size(Model& model, FreedSize& size);

/// Makes the model, in which `batch` is still fixed, take `times` as many samples by running once
/// for each share of them.
void run_in_shares(Model& model, const FreedSize& batch, int64_t times);

}  // namespace onnxport::edit
