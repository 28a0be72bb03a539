// The storage behind Expr. Private to this layer.
#pragma once

#include "dims/expr.h"

namespace onnxport {

struct ExprNode {
  Kind kind = Kind::Constant;
  Sort sort = Sort::Int;
  int64_t integer = 0;
  double real = 0;
  std::string name;
  std::vector<Expr> args;
  std::vector<int64_t> coefficients;
  // Derived by `intern`.
  std::vector<Expr> symbols;
  size_t hash = 0;
};

/// The one expression with this structure. It does no simplification.
Expr intern(ExprNode node);

inline Expr make(Kind kind, Sort sort, std::vector<Expr> args) {
  return intern({.kind = kind, .sort = sort, .args = std::move(args)});
}

/// A bool as 0 or 1; other sorts unchanged.
Expr to_number(Expr a);

inline bool any_real(Expr a, Expr b) { return a.sort() == Sort::Real || b.sort() == Sort::Real; }

/// A real that doubles hold with no rounding, as integers: numerator / denominator.
struct Fraction {
  Dim numerator;
  int64_t denominator = 1;
};
std::optional<Fraction> exact_fraction(Expr a);

Expr real_binary(Kind kind, Expr a, Expr b);

}  // namespace onnxport
