// Ways to move elements that several families need. Axes may be negative.
#pragma once

#include "aten/common.h"
#include "ops/rules.h"

namespace onnxport {

/// The axes of `x` that are not among `axes`, which count from the front.
Ints other_axes(Val x, const Ints& axes);
/// The order that undoes `order`.
Ints inverse_order(const Ints& order);

Vals broadcast_all(const Vals& tensors);
/// `values` as an assignment broadcasts them: spare leading axes of size 1 go away.
Val fitted(Val values, const Dims& shape);
Val stack(const Vals& parts, int64_t axis);
/// Joins parts that are known to make up the shape of `whole`, which their clamped sizes may hide.
Val rejoin(Vals parts, int64_t axis, Val whole);

/// x[..., indices, ...]
Val gather(Val x, int64_t axis, Val indices);
/// PyTorch's `gather`.
Val gather_elements(Val x, int64_t axis, Val index);
/// PyTorch's: the axes `first` and `second` make way for a last one.
Val diagonal(Val x, Dim offset, int64_t first, int64_t second);
/// `x` after x[..., indices, ...] = values, for a vector of indices.
Val put(Val x, int64_t axis, Val indices, Val values);
/// `reduction` is ONNX's: "none", "add", "mul", "max" or "min".
Val scatter_elements(Val x, int64_t axis, Val indices, Val values, std::string_view reduction);

/// Each element's place in row-major order.
Val positions_in(Val x);
/// `x` with `values` stored at such places.
Val put_flat(Val x, Val positions, Val values, std::string_view reduction = "none");

/// Combines each element with all before it, in as many steps as the axis may have binary digits.
Val scan(Val x, int64_t axis, const std::function<Val(Val earlier, Val later)>& combine);

}  // namespace onnxport
