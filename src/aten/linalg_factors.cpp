// The Cholesky and QR factorizations, with LAPACK's signs.
#include "aten/matrices.h"
#include "aten/numerics.h"

namespace onnxport {
namespace {

/// The factor and `info`. As in LAPACK, the work stops at the first pivot that is not positive.
Vals cholesky_ex(Val a, bool upper, bool check) {
  const Val rows = row_numbers(a), columns = column_numbers(a);
  const Vals start = {lower_triangle(upper ? transposed(a) : a),
                      full(batch_of(a) + Dims{1, 1}, 0, DType::Int64)};
  const Vals done = in_steps(order_of_square(a), start, [&](Val k, const Vals& carried) -> Vals {
    const Val x = carried[0], finished = where(columns < k, x, 0), given = column_at(x, k);
    const Val rest = given - times(finished, transposed(row_at(finished, k)));
    const Val pivot = row_at(rest, k), is_running = equal(carried[1], 0);
    const Val column =
        where(pivot > 0, rest / op("Sqrt", {pivot}), where(equal(rows, k), pivot, given));
    return {where(is_running & (equal(columns, k) & (rows >= k)), column, x),
            where(is_running & ~(pivot > 0), k + 1, carried[1])};
  });
  const Val info = cast(without_matrix_axes(done[1]), DType::Int32);
  const Val factor = upper ? transposed(done[0]) : done[0];
  return {check ? unless_failed(info, factor) : factor, info};
}

Val cholesky_solve(Val b, Val factor, bool upper) {
  const Val lower = upper ? transposed(factor) : factor;
  return substitute(transposed(lower), substitute(lower, b, false), true);
}

Val cholesky_inverse(Val factor, bool upper) {
  const Val zeros = equal(factor, 0) & equal(row_numbers(factor), column_numbers(factor));
  return where(any(zeros, {-2, -1}, true), kNaN,
               cholesky_solve(identity_like(factor), factor, upper));
}

/// (I - scale * v @ v.T) @ x
Val reflect(Val x, Val v, Val scale) { return x - v * (scale * times(transposed(v), x)); }

/// The vector of reflection `k`, which is stored below the diagonal without its leading 1.
Val reflector(Val packed, Val k) {
  const Val rows = row_numbers(packed);
  return where(rows > k, column_at(packed, k), cast(equal(rows, k), packed.dtype()));
}

/// R with the reflections below it, and their scales.
Vals householder(Val a) {
  const Dim steps = facts().simplify(min(a.dim(-2), a.dim(-1)));
  const Val rows = row_numbers(a), columns = column_numbers(a);
  // In float64 the squares of float32 numbers neither overflow nor vanish.
  const Vals start = {cast(a, DType::Float64),
                      full(batch_of(a) + Dims{1, steps}, 0, DType::Float64)};
  const Vals done = in_steps(steps, start, [&](Val k, const Vals& carried) -> Vals {
    const Val x = carried[0], column = column_at(x, k);
    const Val head = row_at(column, k), tail = where(rows > k, column, 0);
    const Val below = reduce("ReduceSum", tail * tail, {-2}, true), is_done = equal(below, 0);
    const Val length = op("Sqrt", {head * head + below});
    const Val target = where(is_done, head, where(has_sign_bit(head), length, -length));
    const Val scale = where(is_done, 0, (target - head) / target);
    const Val v = where(equal(rows, k), 1, tail / where(is_done, 1, head - target));
    const Val stored = where(rows > k, v, where(equal(rows, k), target, column));
    return {where(columns > k, reflect(x, v, scale), where(equal(columns, k), stored, x)),
            where(equal(arange(steps), k), scale, carried[1])};
  });
  return {cast(done[0], a.dtype()), cast(squeeze(done[1], -2), a.dtype())};
}

/// Q @ x, or Q.T @ x.
Val apply_reflections(Val packed, Val scales, Val x, bool transpose) {
  const Dim count = scales.dim(-1);
  return in_steps(count, {x}, [&](Val step, const Vals& carried) -> Vals {
    const Val k = transpose ? step : count - 1 - step;
    return {reflect(carried[0], reflector(packed, k), column_at(unsqueeze(scales, -2), k))};
  })[0];
}

Val householder_product(Val packed, Val scales) {
  return apply_reflections(packed, scales, identity_like(packed), false);
}

Val ormqr(Val packed, Val scales, Val x, bool left, bool transpose) {
  return left ? apply_reflections(packed, scales, x, transpose)
              : transposed(apply_reflections(packed, scales, transposed(x), !transpose));
}

Vals qr(Val a, const std::string& mode) {
  const Vals parts = householder(a);
  const Dim inner = mode == "complete" ? a.dim(-2) : parts[1].dim(-1);
  const Val r = upper_triangle(slice(parts[0], -2, 0, inner));
  if (mode == "r") return {full({0}, 0, a.dtype()), r};
  const Val start = identity(batch_of(a), a.dim(-2), inner, a.dtype());
  return {apply_reflections(parts[0], parts[1], start, false), r};
}

}  // namespace

void add_linalg_factors_lowerings(Table& table) {
  table.add("linalg_cholesky_ex", cholesky_ex);
  table.add("linalg_cholesky cholesky",
            [](Val a, bool upper) { return cholesky_ex(a, upper, true)[0]; });
  table.add("cholesky_solve", cholesky_solve);
  table.add("cholesky_inverse", cholesky_inverse);
  table.add("geqrf", householder);
  table.add("linalg_householder_product orgqr", householder_product);
  table.add("ormqr", ormqr);
  table.add("linalg_qr", qr);
  table.add("qr", [](Val a, bool reduced) { return qr(a, reduced ? "reduced" : "complete"); });
}

}  // namespace onnxport
