// Expressions over sizes as the ONNX nodes that compute them.
#pragma once

#include "ops/builder.h"

namespace onnxport {

/// Each subexpression is computed once. The nodes run whichever branches are taken, so none of
/// them can fail: an expression with no value, such as a quotient by zero, gives some number.
class SizeNodes {
 public:
  explicit SizeNodes(Builder& builder) : builder_(builder) {}

  /// `vector` is int64 of shape [1].
  void define(Dim symbol, Val vector) { vectors_[symbol] = vector; }
  /// `flag` is a bool of shape [1].
  void define_flag(Cond cond, Val flag) { flags_[cond] = flag; }
  /// Of shape [1]: int64, float64 or bool, by the sort of `e`.
  Val vector_of(Expr e);
  /// A computed tensor with the type and the elements of `sizes`.
  Val tensor_of(const Value& sizes);

 private:
  Val compute(Expr e);
  Val sum(Dim e);
  Val floor_quotient(Dim a, Dim b);
  Val comparison(const std::string& op, Dim difference);
  Val real_call(const std::string& function, Val x);
  Val logarithm(double base, Val x);
  Val joined(DType dtype, const std::vector<Expr>& elements);

  Val chain(const std::string& op, Expr e);
  Val apply(const std::string& op, const Vals& inputs, DType dtype);
  Val convert(Val x, DType dtype);
  Val node(const std::string& op, const Vals& inputs, Attributes attributes,
           const TensorType& type);

  Builder& builder_;
  std::unordered_map<Expr, Val> vectors_, flags_;
};

}  // namespace onnxport
