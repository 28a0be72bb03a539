// Whether a file's output is the source's, up to rounding.
#pragma once

#include "ir/tensor.h"

namespace onnxport {

struct Comparison {
  /// The largest difference; for floats, as a share of the largest magnitude that was expected.
  double error = 0;
  /// Elements beyond the tolerance that noise does not account for.
  size_t wrong = 0;
  /// The element that differs most.
  size_t worst = 0;
  double got = 0;
  double expected = 0;
};

/// The tensors have one type and shape. `noisy` holds what the source gave under rounding noise:
/// the further those are from `expected`, the further `got` may be, up to a limit. Floats get
/// the tolerance of `computed_in` if that is coarser than their own type.
Comparison compare(const Tensor& got, const Tensor& expected, const std::vector<Tensor>& noisy = {},
                   DType computed_in = DType::Float64);

}  // namespace onnxport
