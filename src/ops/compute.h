// Running data movement and elementwise operators on constants of any size.
#pragma once

#include "ops/rules.h"

namespace onnxport {

/// Every input is a constant, and `shape` and `dtype` are what the shape rule gave. It gives
/// nothing for other operators, or where runtimes could differ. A rearranged input is borrowed, not
/// copied.
std::optional<Tensor> compute(const Request& request, DType dtype, const Ints& shape);

/// `count` elements from `first` on, `step` apart along `axis`, as a view.
Tensor sliced(const Tensor& tensor, int64_t axis, int64_t first, int64_t count, int64_t step = 1);

}  // namespace onnxport
