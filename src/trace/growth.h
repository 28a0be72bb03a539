// Tensors that a loop only adds to. Stacking the pieces saves copying the whole in each pass.
#pragma once

#include "ops/loop.h"

namespace onnxport {

struct Growth {
  Val piece;  // of the same shape in each pass
  int64_t axis;
  /// How much of the piece counts, by the index. Only the last is ever padded.
  Dim length;
};

/// One item for each slot. `sources` are those at the end of the pass, and `count` is the number of
/// passes if that is known before them.
std::vector<std::optional<Growth>> find_growth(const std::vector<Carry>& slots,
                                               const OpenBuilder::Sources& sources,
                                               const LoopBuilder& loop, std::optional<Dim> count);

}  // namespace onnxport
