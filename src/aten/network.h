// What the lowerings of network layers share.
#pragma once

#include "aten/common.h"

namespace onnxport {

/// Whether ONNX Runtime has a kernel for most layers. If not, a formula keeps more digits.
inline bool is_single_precision(Val x) {
  return x.dtype() == DType::Float32 || x.dtype() == DType::Float16;
}

/// One number for each of `count` axes, from a list in which one number stands for all.
Dims per_axis(const Dims& given, int64_t count);
/// `x` without its first axis if `original` had fewer axes, and so no batch.
inline Val batched_like(Val x, Val original) {
  return x.rank() > original.rank() ? squeeze(x, 0) : x;
}
/// The entries of `x` at `positions` along `axis`, whose place the axes of `positions` take.
inline Val take(Val x, int64_t axis, Val positions) {
  return op("Gather", {x, positions}, {{"axis", axis}});
}
/// `arange(count)`, for a formula that also has `size` in it. If that varies, the elements are not
/// tracked, because each would become nodes of its own.
Val places_along(Dim count, Dim size);
/// Pads the last axes with a number. A negative amount crops.
Val pad_constant(Val x, const Dims& before, const Dims& after, Expr value = 0);

/// x @ weight.T + bias, where `bias` may be left out.
Val linear(Val x, Val weight, Val bias);
/// Averages the last axes down or up to `size`, over windows that may overlap.
Val adaptive_average(Val x, const Dims& size);

}  // namespace onnxport
