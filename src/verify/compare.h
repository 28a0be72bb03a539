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

/// The error that is allowed without noise; 0 for all but floats.
double relative_tolerance(DType dtype);

/// The tensors have one type and shape. `noisy` holds what the source gave under rounding noise:
/// the further those are from `expected`, the further `got` may be, up to a limit. Floats get
/// the tolerance of `computed_in` if that is coarser than their own type. If the noisy runs were
/// made in another way than `expected`, `undisturbed` is what that way gives without noise.
Comparison compare(const Tensor& got, const Tensor& expected, const std::vector<Tensor>& noisy = {},
                   DType computed_in = DType::Float64, const Tensor* undisturbed = nullptr);

/// The same for any element type: those that C++ does not compute with must be equal bit for bit.
Comparison compare_any(const Tensor& got, const Tensor& expected,
                       const std::vector<Tensor>& noisy = {}, const Tensor* undisturbed = nullptr);

/// `Comparison::error`, or infinity if the types or shapes differ.
double error_of(const Tensor& got, const Tensor& expected);

}  // namespace onnxport
