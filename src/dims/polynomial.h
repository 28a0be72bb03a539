// Integer expressions seen as sums of products. Private to this layer.
#pragma once

#include "dims/expr.h"

namespace onnxport {

struct Term {
  Dim monomial;  // an atom or a product of atoms
  int64_t coefficient = 0;

  bool operator==(const Term&) const = default;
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
  /// The sum of the terms that have `atom` as a factor.
  Dim multiples_of(Dim atom) const;

  int64_t constant = 0;
  std::vector<Term> terms;
};

/// a / b, if b divides a as polynomials.
std::optional<Dim> exact_quotient(Dim a, Dim b);

/// The root of a single term that is a square, such as 4*n*n.
std::optional<Dim> exact_root(Dim a);

int64_t floor_quotient(int64_t a, int64_t b);

}  // namespace onnxport
