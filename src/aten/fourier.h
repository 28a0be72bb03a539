// The discrete Fourier transform along one axis, unscaled but for `scale`.
#pragma once

#include "aten/complex.h"

namespace onnxport {

struct Fourier {
  int64_t axis = -1;
  /// The signal is cut or padded with zeros to this length.
  Dim length;
  bool inverse = false;
  Expr scale = 1;

  Complex whole(const Complex& z) const;
  /// The first half of the result, which for a real signal determines the rest.
  Complex first_half(Val x) const;
  /// The real result for the Hermitian signal of which `half` is the first half.
  Val from_half(const Complex& half) const;
};

/// `x` cut or padded with zeros at the end of `axis`.
Val with_length(Val x, int64_t axis, Dim length);

}  // namespace onnxport
