// Integer expressions seen as sums of products. Private to this layer.
#pragma once

#include "dims/expr.h"

namespace onnxport {

struct Term {
  Dim monomial;  // an atom or a product of atoms
  int64_t coefficient = 0;
};

struct Polynomial {
  explicit Polynomial(Dim e);
  Polynomial() = default;
  /// The canonical expression. Terms may be in any order and may repeat.
  Dim expr() const;

  /// The greatest common divisor of the terms' coefficients, without the constant.
  int64_t content() const;
  /// The atoms that divide every term; none if there is a constant.
  Dims common_atoms() const;

  int64_t constant = 0;
  std::vector<Term> terms;
};

/// a / b, if b divides a as polynomials.
std::optional<Dim> exact_quotient(Dim a, Dim b);

int64_t floor_quotient(int64_t a, int64_t b);

}  // namespace onnxport
