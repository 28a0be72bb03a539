// PyTorch's packed sequences: the rows of each step in turn, without those of ended sequences.
#pragma once

#include "aten/common.h"

namespace onnxport {

struct Packing {
  /// For each step, how many sequences are still running. The longest come first.
  Val batch_sizes;
  Dim batch;

  Val lengths() const;
  /// [steps, batch, ...], with `filler` after the end of each sequence.
  Val padded(Val rows, Expr filler = 0) const;
  /// The reverse, which gives `count` rows.
  Val packed(Val steps, std::optional<Dim> count) const;
};

}  // namespace onnxport
