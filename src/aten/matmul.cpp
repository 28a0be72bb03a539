// Matrix products.
#include "aten/network.h"
#include "aten/table.h"

namespace onnxport {
namespace {

Val matmul(Val a, Val b) { return op("MatMul", {a, b}); }

Val outer(Val a, Val b) { return unsqueeze(a, 1) * b; }

/// When `beta` is 0, PyTorch ignores `x` even where it is not a number.
Val accumulate(Val x, Val term, Expr beta, Expr alpha) {
  return decide(eq(beta, 0)) ? term * alpha : term * alpha + x * beta;
}

Val add_product(Val x, Val a, Val b, Expr beta, Expr alpha) {
  if (a.rank() == 2 && b.rank() == 2 && is_float(x.dtype()) && prove(eq(beta, 1) & eq(alpha, 1)))
    return op("Gemm", {a, b, x});
  return accumulate(x, matmul(a, b), beta, alpha);
}

Val addbmm(Val x, Val a, Val b, Expr beta, Expr alpha) {
  return accumulate(x, reduce("ReduceSum", matmul(a, b), {0}, false), beta, alpha);
}

Val addr(Val x, Val a, Val b, Expr beta, Expr alpha) {
  return accumulate(x, outer(a, b), beta, alpha);
}

}  // namespace

Val linear(Val x, Val weight, Val bias) {
  if (x.rank() == 2 && weight.rank() == 2 && is_float(x.dtype()) && bias && bias.rank() == 1)
    return op("Gemm", {x, weight, bias}, {{"transB", 1}});
  const Val y = matmul(x, weight.rank() == 2 ? transpose(weight, 0, 1) : weight);
  return bias ? y + bias : y;
}

void add_matmul_lowerings(Table& table) {
  table.add("linear", linear, Promote::Arithmetic);
  table.add("matmul linalg_matmul mm bmm mv dot vdot", matmul, Promote::Arithmetic);
  table.add("outer ger", outer, Promote::Arithmetic);
  table.add("addmm addmv baddbmm", add_product, Promote::Arithmetic);
  table.add("addbmm", addbmm, Promote::Arithmetic);
  table.add("addr", addr, Promote::Arithmetic);
}

}  // namespace onnxport
