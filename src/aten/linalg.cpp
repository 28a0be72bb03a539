// The LU factorization, and the solutions, inverses and determinants that come from it.
#include "aten/matrices.h"
#include "aten/movement.h"
#include "aten/numerics.h"

namespace onnxport {
namespace {

/// `a` with row `k` and the row that `other` names for each matrix exchanged.
Val swap_rows(Val a, Val k, Val other) {
  const Val found =
      op("GatherElements", {a, expand(other, with(a.shape(), -2, 1))}, {{"axis", -2}});
  const Val rows = row_numbers(a);
  return where(equal(rows, k), found, where(equal(rows, other), row_at(a, k), a));
}

struct Factors {
  /// L below the diagonal, whose ones are left out, and U from there on.
  Val packed;
  /// The row that each step exchanged its own with, counted from 0. One row for each matrix.
  Val pivots;

  Val diagonal_of_u() const { return diagonal(packed, 0, -2, -1); }

  /// LAPACK's: the place of the first zero pivot, counted from 1, or else 0.
  Val info() const {
    const Val is_zero = cast(equal(diagonal_of_u(), 0), DType::Int32);
    const Val flags = concat({full(batch_of(packed) + Dims{1}, 0, DType::Int32), is_zero}, -1);
    return cast(op("ArgMax", {flags}, {{"axis", -1}, {"keepdims", 0}}), DType::Int32);
  }

  /// The numbers whose product is the determinant.
  Val signed_diagonal() const {
    const Val kept = equal(squeeze(pivots, -2), column_numbers(pivots));
    return where(kept, diagonal_of_u(), -diagonal_of_u());
  }
};

/// Gaussian elimination with partial pivoting.
Factors factor(Val a) {
  const Dim steps = facts().simplify(min(a.dim(-2), a.dim(-1)));
  const Val rows = row_numbers(a), columns = column_numbers(a);
  const Vals start = {a, full(batch_of(a) + Dims{1, steps}, 0, DType::Int64)};
  const Vals done = in_steps(steps, start, [&](Val k, const Vals& carried) -> Vals {
    const Val candidates = where(rows < k, -1, op("Abs", {column_at(carried[0], k)}));
    const Val best = maximum(op("ArgMax", {candidates}, {{"axis", -2}}), k);
    const Val x = swap_rows(carried[0], k, best), column = column_at(x, k);
    const Val pivot = row_at(column, k);
    const Val ratios = where(rows > k, column / where(equal(pivot, 0), 1, pivot), 0);
    return {where(equal(columns, k), where(rows > k, ratios, column),
                  x - ratios * where(columns > k, row_at(x, k), 0)),
            where(equal(arange(steps), k), best, carried[1])};
  });
  return {done[0], done[1]};
}

/// The exchanges of a factorization, done to the rows of `b` or undone.
Val exchange_rows(Val b, Val pivots, bool undo) {
  // ONNX Runtime's GatherElements fails on rows of no elements.
  const Dim count = prove(eq(b.dim(-1), 0)) ? 0 : pivots.dim(-1);
  return in_steps(count, {batched_with(b, pivots)}, [&](Val step, const Vals& carried) -> Vals {
    const Val k = undo ? count - 1 - step : step;
    return {swap_rows(carried[0], k, column_at(pivots, k))};
  })[0];
}

Val pivots_from(Val lapack) { return unsqueeze(cast(lapack, DType::Int64) - 1, -2); }

Vals lu_factor_ex(Val a, Ignored /*pivot*/, bool check) {
  const Factors lu = factor(a);
  return {check ? unless_failed(lu.info(), lu.packed) : lu.packed,
          cast(squeeze(lu.pivots, -2) + 1, DType::Int32), lu.info()};
}

Vals unpack(const Factors& lu) {
  const Val a = lu.packed, lower = slice(a, -1, 0, lu.pivots.dim(-1));
  return {exchange_rows(identity({}, a.dim(-2), a.dim(-2), a.dtype()), lu.pivots, true),
          where(row_numbers(lower) > column_numbers(lower), lower, identity_like(lower)),
          upper_triangle(slice(a, -2, 0, lu.pivots.dim(-1)))};
}

Vals lu_unpack(Val packed, Val pivots, bool with_factors, bool with_pivots) {
  const Vals all = unpack({packed, pivots_from(pivots)});
  const Val none = full({0}, 0, packed.dtype());
  return {with_pivots ? all[0] : none, with_factors ? all[1] : none, with_factors ? all[2] : none};
}

Val lu_solve(Val packed, Val pivots, Val b, bool left, bool adjoint) {
  if (!left) return transposed(lu_solve(packed, pivots, transposed(b), true, !adjoint));
  const Val order = pivots_from(pivots), other = transposed(packed);
  if (adjoint)
    return exchange_rows(substitute(other, substitute(other, b, false), true, true), order, true);
  return substitute(packed, substitute(packed, exchange_rows(b, order, false), false, true), true);
}

/// The solution and `info`.
Vals solve_ex(Val a, Val b, bool left, bool check) {
  const Dim order = order_of_square(a);
  const bool has_vectors = holds_vectors(a, b);
  if (has_vectors) b = unsqueeze(b, -1);
  const auto turned = [&](Val x) { return left ? x : transposed(x); };
  // Beside `a`, the right side goes through the elimination too.
  const Factors lu = factor(concat({batched_with(turned(a), b), batched_with(turned(b), a)}, -1));
  Val x = turned(substitute(slice(lu.packed, -1, 0, order), slice(lu.packed, -1, order), true));
  if (check) x = unless_failed(lu.info(), x);
  return {has_vectors ? squeeze(x, -1) : x,
          batch_of(a) == batch_of(x) ? lu.info() : factor(turned(a)).info()};
}

Val solve_system(Val a, Val b, bool left) { return solve_ex(a, b, left, true)[0]; }
Vals inverse_ex(Val a, bool check) { return solve_ex(a, identity_like(a), true, check); }

Val solve_triangular(Val a, Val b, bool upper, bool left, bool unit) {
  return left ? substitute(a, b, upper, unit)
              : transposed(substitute(transposed(a), transposed(b), !upper, unit));
}

Vals triangular_solve(Val b, Val a, bool upper, bool transpose, bool unit) {
  return {substitute(transpose ? transposed(a) : a, b, upper != transpose, unit),
          batched_with(a, b)};
}

Val determinant(Val a) {
  order_of_square(a);
  return reduce("ReduceProd", factor(a).signed_diagonal(), {-1}, false);
}

Vals sign_and_log(Val a) {
  order_of_square(a);
  const Val factors = factor(a).signed_diagonal();
  return {reduce("ReduceProd", lowered("sign", {{factors}}), {-1}, false),
          reduce("ReduceSum", op("Log", {op("Abs", {factors})}), {-1}, false)};
}

Val log_determinant(Val a) {
  const Vals parts = sign_and_log(a);
  return where(parts[0] < 0, kNaN, parts[1]);
}

Val tensor_inverse(Val a, int64_t split) {
  const Dims front = part(a.shape(), 0, split), back = part(a.shape(), split);
  return reshape(inverse_or_nan(reshape(a, {product(back), product(front)})), back + front);
}

Val tensor_solve(Val a, Val b, const Ints& moved) {
  if (!moved.empty()) a = permute(a, other_axes(a, axes_in(a, moved)) + axes_in(a, moved));
  const Dims shape = part(a.shape(), b.rank());
  return reshape(solve_system(reshape(a, {b.numel(), product(shape)}), flatten(b), true), shape);
}

}  // namespace

Val inverse_or_nan(Val a) { return inverse_ex(a, true)[0]; }

void add_linalg_lowerings(Table& table) {
  table.add("linalg_lu_factor_ex", lu_factor_ex);
  table.add("linalg_lu_factor", [](Val a) { return part(lu_factor_ex(a, {}, true), 0, 2); });
  table.add("_lu_with_info", [](Val a) { return lu_factor_ex(a, {}, false); });
  table.add("linalg_lu", [](Val a) { return unpack(factor(a)); });
  table.add("lu_unpack", lu_unpack);
  table.add("linalg_lu_solve", lu_solve);
  table.add("lu_solve",
            [](Val b, Val lu, Val pivots) { return lu_solve(lu, pivots, b, true, false); });
  table.add("linalg_solve", solve_system);
  table.add("linalg_solve_ex", solve_ex);
  table.add("inverse linalg_inv", inverse_or_nan);
  table.add("linalg_inv_ex", inverse_ex);
  table.add("linalg_solve_triangular", solve_triangular);
  table.add("triangular_solve", triangular_solve);
  table.add("det linalg_det", determinant);
  table.add("slogdet linalg_slogdet", sign_and_log);
  table.add("logdet", log_determinant);
  table.add("linalg_tensorinv", tensor_inverse);
  table.add("linalg_tensorsolve", tensor_solve);
  add_as_real_blocks(table, {"inverse", "linalg_inv"});
  add_as_real_blocks(table, {"linalg_solve"}, 2);
}

}  // namespace onnxport
