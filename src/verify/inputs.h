// Inputs of other sizes and values, made from an example so that they stay legal.
#pragma once

#include <random>

#include "ir/tensor.h"

namespace onnxport {

using Random = std::mt19937_64;

/// Masks use the lowest float for minus infinity. Such numbers say nothing about a tensor's scale.
bool is_ordinary(double number);

/// Normally distributed floats, or zeros and ones.
Tensor random_tensor(DType dtype, const Ints& shape, Random& random);

Tensor zeros(DType dtype, const Ints& shape);

/// The example repeated and cropped to `shape`; zeros if it has no elements.
Tensor tiled(const Tensor& example, const Ints& shape);

/// New values of the example's kind. Floats stay within its range, and other types are drawn from
/// its elements. A constant example tells nothing, and gives a `random_tensor`.
Tensor varied(const Tensor& example, const Ints& shape, Random& random);

}  // namespace onnxport
