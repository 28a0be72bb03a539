// Complex tensors. ONNX has no arithmetic for them, so a complex value only names its two real
// parts, and never reaches a file. At the boundary it is a real tensor with a last axis of 2.
#pragma once

#include "aten/call.h"

namespace onnxport {

inline bool is_complex(DType dtype) {
  return dtype == DType::Complex64 || dtype == DType::Complex128;
}
/// The type of each part. A real type is its own.
DType part_type(DType dtype);

/// Two real tensors of one type that broadcast to each other.
struct Complex {
  Val re, im;

  /// The parts of a tensor, complex or not.
  static Complex of(Val z);
  /// The same for a tensor or a number, in the precision of `dtype`.
  static Complex of(const Arg& z, DType dtype);

  /// The complex tensor.
  Val joined() const;
  /// Whether the imaginary part is known to be zero.
  bool is_real() const;
  template <typename Function>
  Complex each(const Function& function) const {
    return {function(re), function(im)};
  }
  /// The same for a function that keeps zeros, after which `is_real` still holds.
  template <typename Function>
  Complex moved(const Function& function) const {
    return is_real() ? of(function(re)) : each(function);
  }
};

Val from_pairs(Val pairs);
Val to_pairs(Val z);
/// A view of the same bytes. A real tensor stays as it is.
Tensor as_stored(const Tensor& z);

/// A Python number, which unlike a tensor has no say in the precision of a result.
Val complex_number(double re, double im);
bool is_complex_number(Val z);

Complex conjugate(const Complex& z);
Complex operator+(const Complex& a, const Complex& b);
Complex operator-(const Complex& a, const Complex& b);
Complex operator*(const Complex& a, const Complex& b);
Complex operator/(const Complex& a, const Complex& b);
Complex matrix_product(const Complex& a, const Complex& b);

}  // namespace onnxport
