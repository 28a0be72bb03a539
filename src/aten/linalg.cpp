// Inverses, solutions and determinants of small matrices, as cameras and poses need.
#include "aten/movement.h"
#include "aten/table.h"

namespace onnxport {
namespace {

/// Each row adds some twenty nodes.
constexpr int64_t kMostRows = 32;

struct Elimination {
  Val solution, determinant;
};

/// Gauss-Jordan elimination with partial pivoting, of square matrices `a` beside `b`.
Elimination eliminate(Val a, Val b) {
  require(eq(a.dim(-1), a.dim(-2)));
  const int64_t size = Builder::current().pin(a.dim(-1), "as the order of a matrix").integer();
  if (size > kMostRows)
    throw unsupported(fmt::format("inverting a matrix of more than {} rows", kMostRows),
                      "invert it outside the exported model");
  const Dims batch = broadcast(part(a.shape(), 0, -2), part(b.shape(), 0, -2));
  const auto batched = [&](Val x) { return expand(x, batch + part(x.shape(), -2)); };
  Val rows = concat({batched(a), batched(b)}, -1);
  Val determinant = full(batch + Dims{1, 1}, 1, a.dtype());
  const Val row_number = unsqueeze(arange(size), 1);
  for (const int64_t k : iota(0, size)) {
    // The finished columns are dropped, so the pivot's is always the first.
    const Val candidates = op("Abs", {slice(slice(rows, -1, 0, 1), -2, k)});
    const Val best = op("ArgMax", {candidates}, {{"axis", -2}}) + k;
    const Val pivot_row =
        op("GatherElements", {rows, expand(best, with(rows.shape(), -2, 1))}, {{"axis", -2}});
    const Val pivot = slice(pivot_row, -1, 0, 1), unit_row = slice(pivot_row, -1, 1) / pivot;
    rows = where(equal(row_number, best), slice(rows, -2, k, k + 1), rows);
    rows = where(equal(row_number, k), unit_row,
                 slice(rows, -1, 1) - slice(rows, -1, 0, 1) * unit_row);
    // After a zero pivot the rows are NaN.
    determinant =
        where(equal(determinant, 0), 0, determinant * where(equal(best, k), pivot, -pivot));
  }
  return {rows, reshape(determinant, batch)};
}

Val identity_like(Val a) {
  const Val positions = arange(a.dim(-1));
  return cast(equal(unsqueeze(positions, 1), positions), a.dtype());
}

Val inverse(Val a) { return eliminate(a, identity_like(a)).solution; }
Val determinant(Val a) { return eliminate(a, identity_like(a)).determinant; }

bool holds_vectors(Val a, Val b) {
  if (b.rank() == 1 || b.rank() != a.rank() - 1) return b.rank() == 1;
  return decide(
      all_of(mapped(iota(0, b.rank()), [&](int64_t i) { return eq(a.dim(i), b.dim(i)); })));
}

Val solve_system(Val a, Val b, bool left) {
  if (!left)
    return transpose(eliminate(transpose(a, -2, -1), transpose(b, -2, -1)).solution, -2, -1);
  if (holds_vectors(a, b)) return squeeze(eliminate(a, unsqueeze(b, -1)).solution, -1);
  return eliminate(a, b).solution;
}

}  // namespace

void add_linalg_lowerings(Table& table) {
  table.add("inverse linalg_inv", inverse);
  table.add("det linalg_det", determinant);
  table.add("linalg_solve", solve_system);
}

}  // namespace onnxport
