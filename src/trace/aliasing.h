// Whether a result shares its operand's memory at every size.
#pragma once

#include "trace/memory.h"

namespace onnxport {

/// `reshape` and its kin give a view where the strides allow it, and otherwise a copy.
bool copies_by_layout(std::string_view op);

/// Whether the shape and the strides are the same at all sizes.
bool has_fixed_layout(Place& place);

/// Whether a place that is contiguous at the present sizes is so at all.
bool stays_contiguous(Place& place);

Error overlapping_write();

/// Whether a view may show one element of its operand several times, as `expand` does.
bool may_repeat(const Call& view);

/// Like `write_through`, for such a view. Only the elements that changed are stored, because their
/// other copies still hold the old value.
Val write_through_repeats(const Call& view, size_t index, Val written);

/// The result of an in-place operator, in the type of the tensor that takes it.
Val stored_in(Val target, Val result);

}  // namespace onnxport
