// Powers, exponentials and chains of matrices.
#include <numbers>

#include "aten/matrices.h"
#include "aten/numerics.h"
#include "ops/loop.h"

namespace onnxport {
namespace {

Val matrix_power(Val a, int64_t count) {
  order_of_square(a);
  if (count < 0) return matrix_power(inverse_or_nan(a), -count);
  if (count < 2) return count == 1 ? a : identity_like(a);
  const Val half = matrix_power(a, count / 2);
  return count % 2 == 0 ? times(half, half) : times(times(half, half), a);
}

/// Halves the matrices until a short series is exact, and squares its sum as often.
Val exponential(Val given) {
  constexpr int kTerms = 18, kMostHalvings = 1023;
  order_of_square(given);
  const Val a = cast(given, DType::Float64), one = identity_like(a);
  const Val norm = reduce("ReduceMax", reduce("ReduceL1", a, {-1}, true), {-2}, true);
  const Val halvings = op("Ceil", {op("Log", {maximum(norm, 1)}) / std::numbers::ln2});
  const Val small = a / elementwise("Pow", {2, halvings});
  const Vals sum = in_steps(kTerms, {one}, [&](Val step, const Vals& x) -> Vals {
    return {one + times(small, x[0]) / cast(kTerms - step, a.dtype())};
  });
  const Vals whole = repeat(kMostHalvings, sum, [&](Val step, const Vals& x) -> Vals {
    const Val left = halvings - cast(step, a.dtype());
    return {where(left > 0, times(x[0], x[0]), x[0]), any(left > 1, iota(0, a.rank()), false)};
  });
  return cast(where(halvings <= kMostHalvings, whole[0], kNaN), given.dtype());
}

/// From the end at which there is a vector, if any, so that no large matrix is formed.
Val chain(Vals factors) {
  const bool from_the_right = factors.back().rank() == 1;
  if (from_the_right) std::ranges::reverse(factors);
  Val result = factors[0];
  for (const Val next : part(factors, 1))
    result = from_the_right ? lowered("matmul", {{next}, {result}}) : times(result, next);
  return result;
}

Val vandermonde(ResultType dtype, Val x, std::optional<Dim> columns) {
  x = with_rank(x, 1);
  const Dim count = columns.value_or(x.dim(-1));
  require(ge(count, 2));
  const Val factors = where(equal(arange(count), 0), 1, unsqueeze(widened(cast(x, dtype)), -1));
  return cast(lowered("cumprod", {{factors}, {Expr(-1)}}), dtype);
}

}  // namespace

void add_linalg_powers_lowerings(Table& table) {
  table.add("matrix_power linalg_matrix_power", matrix_power, Promote::Arithmetic);
  table.add("matrix_exp linalg_matrix_exp", exponential);
  table.add("linalg_multi_dot chain_matmul", chain, Promote::Arithmetic);
  table.add("linalg_vander", vandermonde);
  add_as_real_blocks(table,
                     {"matrix_power", "linalg_matrix_power", "matrix_exp", "linalg_matrix_exp"});
}

}  // namespace onnxport
