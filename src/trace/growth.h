// Tensors that a loop only adds to. Stacking the pieces saves copying the whole in each pass.
#pragma once

#include "ops/loop.h"

namespace onnxport {

struct Growth {
  Val piece;  // of the same shape in each pass
  int64_t axis;
};

/// One item for each slot. `sources` are those at the end of the pass.
std::vector<std::optional<Growth>> find_growth(const std::vector<Carry>& slots,
                                               const OpenBuilder::Sources& sources,
                                               const LoopBuilder& loop);

}  // namespace onnxport
