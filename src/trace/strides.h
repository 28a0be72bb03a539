// PyTorch's strides as expressions, to tell at which sizes `reshape` and its kin give a view.
#pragma once

#include "trace/memory.h"

namespace onnxport {

Layout layout_through(const Call& view, Layout parent);
Layout layout_of_view_or_copy(const Call& call, Layout source);

/// Whether the result is contiguous whatever the operand is.
bool gives_contiguous(const Call& call);

/// Whether `shares_memory` can answer for the result of `call`.
bool has_known_sharing(const Call& call, Layout source);

/// The sizes at which a place is a view of its `source`.
Cond shares_memory(Place& place);

/// A quick test, which may miss a place that is contiguous at all sizes.
bool is_plainly_contiguous(const Place& place);

/// The sizes at which a place of known layout is contiguous.
Cond is_contiguous(Place& place);

}  // namespace onnxport
