// Values and ranges for the named sizes.
#pragma once

#include <map>
#include <unordered_map>

#include "dims/expr.h"

namespace onnxport {

/// Inclusive.
struct Range {
  static constexpr int64_t kUnbounded = INT64_MAX;
  int64_t low = 1;
  int64_t high = kUnbounded;

  /// "1..8" or "1.."
  std::string str() const;
};
using Ranges = std::map<std::string, Range>;

/// One value for each size.
class Point {
 public:
  void set(const std::string& name, int64_t value);
  void assign(Expr symbol, Expr constant);
  bool has(Expr symbol) const { return sizes_.contains(symbol.name()); }
  /// A real variable is held as its bits.
  const std::map<std::string, int64_t>& sizes() const { return sizes_; }

  /// The constant that `e` is here.
  Expr value(Expr e) const;
  int64_t integer(Dim e) const { return value(e).integer(); }
  std::vector<int64_t> integers(const Dims& dims) const;
  /// False also where `cond` has no value, as after a division by zero.
  bool satisfies(Cond cond) const;

  /// "B=2 H=7", without the anonymous symbols.
  std::string str() const;
  bool operator==(const Point& other) const { return sizes_ == other.sizes_; }

 private:
  std::map<std::string, int64_t> sizes_;
  mutable std::unordered_map<Expr, Expr> known_;
};

}  // namespace onnxport
