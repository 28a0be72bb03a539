// The vocabulary of formulas. Everything here builds with the current Builder.
#pragma once

#include "ops/builder.h"

namespace onnxport {

/// A tensor, or a number that takes the element type of the tensor that it meets.
class Operand {
 public:
  Operand(Val tensor) : tensor_(tensor) {}                 // NOLINT: implicit
  Operand(Expr number) : number_(number) {}                // NOLINT: implicit
  Operand(double number) : number_(Expr::real(number)) {}  // NOLINT: implicit
  Operand(int64_t number) : number_(number) {}             // NOLINT: implicit
  Operand(int number) : number_(number) {}                 // NOLINT: implicit

  /// Empty for a number.
  Val tensor() const { return tensor_; }
  Expr number() const { return number_.value_or(0); }
  /// A tensor is cast, and an optional input left out stays so.
  Val as(DType dtype) const;

 private:
  Val tensor_;
  std::optional<Expr> number_;
};

inline Facts& facts() { return Builder::current().facts(); }
inline bool prove(Cond cond) { return facts().prove(cond); }
inline void require(Cond cond) { Builder::current().require(cond); }
inline bool decide(Cond cond) { return Builder::current().decide(cond); }

/// Any ONNX operator with one result.
Val op(const std::string& name, const Vals& inputs, Attributes attributes = {});
/// An operator whose inputs share one element type: that of the first tensor among them.
/// Numbers take that type; another tensor must have it already.
Val elementwise(const std::string& name, const std::vector<Operand>& inputs,
                Attributes attributes = {});

Val scalar(Expr value, DType dtype);
/// An int64 vector.
Val sizes(const Dims& dims);
Val ints(const Ints& numbers);
Val full(const Dims& shape, Expr value, DType dtype);
/// 0, 1, ... count - 1, in int64.
Val arange(Dim count);

// Axes may be negative throughout.
Val cast(Val x, DType dtype);
/// `shape` is the result's own: no -1, and 0 means 0.
Val reshape(Val x, const Dims& shape);
/// `shape` is the result's own, and `x` must broadcast to it.
Val expand(Val x, const Dims& shape);
Val permute(Val x, const Ints& order);
Val transpose(Val x, int64_t a, int64_t b);
Val unsqueeze(Val x, int64_t axis);
Val squeeze(Val x, int64_t axis);
/// Python's x[begin:end:step] for a positive step: negative ends wrap, and both are clamped.
Val slice(Val x, int64_t axis, Dim begin, Dim end = INT64_MAX, Dim step = 1);
/// x[index] along `axis`, which goes away.
Val pick(Val x, int64_t axis, Dim index);
Val concat(const Vals& parts, int64_t axis);
/// `name` is "ReduceSum" or another of that family. No axes means no reduction.
Val reduce(const std::string& name, Val x, const Ints& axes, bool keep_axes);
/// Also for bool values, which ONNX Runtime's Where lacks. One side must be a tensor.
Val where(Val cond, Operand if_true, Operand if_false);

// At least one side is a tensor. `/` is ONNX's Div, which truncates integers.
Val operator+(const Operand& a, const Operand& b);
Val operator-(const Operand& a, const Operand& b);
Val operator*(const Operand& a, const Operand& b);
Val operator/(const Operand& a, const Operand& b);
Val operator<(const Operand& a, const Operand& b);
Val operator<=(const Operand& a, const Operand& b);
Val operator>(const Operand& a, const Operand& b);
Val operator>=(const Operand& a, const Operand& b);
Val equal(const Operand& a, const Operand& b);
Val operator-(Val x);
// On bool tensors.
Val operator~(Val x);
Val operator&(Val a, Val b);
Val operator|(Val a, Val b);

}  // namespace onnxport
