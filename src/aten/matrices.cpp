#include "aten/matrices.h"

#include "aten/complex.h"
#include "aten/movement.h"
#include "ops/loop.h"

namespace onnxport {
namespace {

constexpr int64_t kMostStepsWrittenOut = 6;

/// [[re, -im], [im, re]] adds and multiplies as the complex matrices do.
Val real_blocks(const Complex& z) {
  return concat({concat({z.re, -z.im}, -1), concat({z.im, z.re}, -1)}, -2);
}

Val from_real_blocks(Val blocks) {
  const Dim rows = floor_div(blocks.dim(-2), 2);
  const Val left = slice(blocks, -1, 0, floor_div(blocks.dim(-1), 2));
  return Complex{slice(left, -2, 0, rows), slice(left, -2, rows)}.joined();
}

}  // namespace

Vals in_steps(Dim count, Vals carried, const Step& step) {
  count = facts().simplify(count);
  if (!count.is_constant() || count.integer() > kMostStepsWrittenOut)
    return repeat(count, carried, step);
  for (const int64_t i : iota(0, count.integer())) carried = step(scalar(i, DType::Int64), carried);
  return carried;
}

Dim order_of_square(Val a) {
  require(eq(a.dim(-1), a.dim(-2)));
  return a.dim(-1);
}

Val row_at(Val a, Val index) { return gather(a, -2, unsqueeze(index, 0)); }
Val column_at(Val a, Val index) { return gather(a, -1, unsqueeze(index, 0)); }

Val batched_with(Val a, Val other) {
  return expand(a, broadcast(batch_of(a), batch_of(other)) + part(a.shape(), -2));
}

Val identity(const Dims& batch, Dim rows, Dim columns, DType dtype) {
  const Val ones = cast(equal(unsqueeze(arange(rows), 1), arange(columns)), dtype);
  return expand(ones, batch + Dims{rows, columns});
}

Val identity_like(Val a) { return identity(batch_of(a), a.dim(-2), a.dim(-1), a.dtype()); }
Val upper_triangle(Val a) { return where(row_numbers(a) <= column_numbers(a), a, 0); }
Val lower_triangle(Val a) { return where(row_numbers(a) >= column_numbers(a), a, 0); }
Val mirrored(Val a) { return where(row_numbers(a) >= column_numbers(a), a, transposed(a)); }

bool holds_vectors(Val a, Val b) {
  if (b.rank() == 1 || b.rank() != a.rank() - 1) return b.rank() == 1;
  return decide(
      all_of(mapped(iota(0, b.rank()), [&](int64_t i) { return eq(a.dim(i), b.dim(i)); })));
}

Val unless_failed(Val info, Val result) { return where(per_matrix(equal(info, 0)), result, kNaN); }

Val substitute(Val a, Val b, bool upper, bool unit_diagonal) {
  const Dim order = order_of_square(a);
  require(eq(b.dim(-2), order));
  const Val rows = row_numbers(b);
  return in_steps(order, {batched_with(b, a)}, [&](Val step, const Vals& carried) -> Vals {
    const Val x = carried[0], k = upper ? order - 1 - step : step, column = column_at(a, k);
    const Val found = unit_diagonal ? row_at(x, k) : row_at(x, k) / row_at(column, k);
    return {
        where(upper ? rows < k : rows > k, x - column * found, where(equal(rows, k), found, x))};
  })[0];
}

void add_as_real_blocks(Table& table, const std::vector<std::string>& names, size_t matrices) {
  for (const std::string& name : names)
    add_complex(table, name, [=](ResultType dtype, Arg a, Arg b, const Arg& c, const Arg& d) {
      const bool has_vectors = matrices == 2 && holds_vectors(*a.get<Val>(), *b.get<Val>());
      if (has_vectors) b = {lowered("unsqueeze", {b, {Expr(-1)}})};
      std::vector<Arg> args = {a, b, c, d};
      for (size_t i = 0; i < matrices; ++i) args[i] = {real_blocks(Complex::of(args[i], dtype))};
      // With equal ranks, the right side is not taken for vectors again.
      if (matrices == 2) args[1] = {with_rank(*args[1].get<Val>(), a.get<Val>()->rank())};
      const Val result = from_real_blocks(lowered(name, args));
      return has_vectors ? lowered("squeeze.dim", {{result}, {Expr(-1)}}) : result;
    });
}

}  // namespace onnxport
