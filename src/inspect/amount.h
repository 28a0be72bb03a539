// Counts of operations and of bytes, as formulas of the sizes. Private to this layer.
#pragma once

#include <map>

#include "dims/expr.h"

namespace onnxport::inspect {

using SizeOf = std::function<int64_t(Dim symbol)>;

/// Where two formulas must be ranked without knowing the sizes, each size is this.
inline int64_t typical_size(Dim /*symbol*/) { return 1024; }

/// 0 where `size` has no value, as after a division by zero.
double value_of(Dim size, const SizeOf& size_of);

/// A sum of products of axis lengths. Unlike a Dim, it neither overflows nor multiplies them out.
class Amount {
 public:
  Amount() = default;
  Amount(double coefficient, const Dims& lengths);

  Amount& operator+=(const Amount& other) { return add(other, 1); }
  Amount& operator-=(const Amount& other) { return add(other, -1); }
  friend Amount operator+(Amount a, const Amount& b) { return a += b; }
  friend Amount operator*(const Amount& a, const Amount& b);

  bool is_constant() const;
  /// Whether it has each term of `other` at least as often, so that it is never smaller.
  bool covers(const Amount& other) const;
  Dims symbols() const;
  double at(const SizeOf& size_of) const;
  /// What it approaches at large sizes: each length loses its rounding and padding.
  Amount rough() const;

  /// Python source that computes it.
  std::string str() const;
  /// With three digits in each coefficient.
  std::string rounded_str() const;

 private:
  /// Longer products first.
  struct InOrder {
    bool operator()(const Dims& a, const Dims& b) const;
  };

  static Amount growth_of(Expr length);
  Amount& add(const Amount& other, double times);
  void add_term(Dims factors, double coefficient);
  Amount leading_terms() const;
  std::optional<Amount> divided_by(const Amount& divisor) const;
  std::string written(std::string (*number)(double)) const;

  std::map<Dims, double, InOrder> terms_;
};

}  // namespace onnxport::inspect
