// Singular values, and the results that follow from them whatever the signs of the vectors.
#include "aten/matrices.h"
#include "aten/movement.h"
#include "aten/numerics.h"
#include "ops/loop.h"

namespace onnxport {
namespace {

/// Most matrices settle within ten sweeps, and ill-conditioned large ones within forty.
constexpr int64_t kMostSweeps = 100;

Val sum_of_rows(Val a) { return reduce("ReduceSum", a, {-1}, true); }
Val largest_in(Val a) { return maximum(reduce("ReduceMax", a, {-2, -1}, true), 0); }

/// The order for the next round of a tournament, in which the rows of the first half meet those of
/// the second. After 2 * half - 1 rounds all have met, and are back in their places.
Val next_round(Dim half) {
  const Val place = arange(2 * half);
  const Val in_front = where(equal(place, 1), half, maximum(place - 1, 0));
  const Val behind = where(equal(place, 2 * half - 1), half - 1, place + 1);
  return where(scalar(eq(half, 1), DType::Bool), place, where(place < half, in_front, behind));
}

/// Rotates each row of the first half with its partner in the second, so that their first `width`
/// columns become orthogonal.
Val rotate_pairs(Val x, Dim half, Dim width) {
  const Val top = slice(x, -2, 0, half), bottom = slice(x, -2, half);
  const Val p = slice(top, -1, 0, width), q = slice(bottom, -1, 0, width);
  const Val gap = sum_of_rows(q * q - p * p), overlap = sum_of_rows(p * q) * 2;
  const Val root = op("Sqrt", {gap * gap + overlap * overlap});
  const Val tangent =
      where(op("Abs", {overlap}) < 1e-100, 0, overlap / where(gap < 0, gap - root, gap + root));
  const Val cosine = 1 / op("Sqrt", {1 + tangent * tangent}), sine = cosine * tangent;
  return concat({cosine * top - sine * bottom, sine * top + cosine * bottom}, -2);
}

Val lengths_of(Val rows) { return op("Sqrt", {sum_of_rows(rows * rows)}); }

/// Whether two rows still overlap by more than rounding. The largest element is about 1.
Val is_unsettled(Val rows) {
  const Val own = lengths_of(rows), other = transposed(own);
  const Val overlaps = op("Abs", {times(rows, transposed(rows))});
  const Val is_pair = row_numbers(overlaps) < column_numbers(overlaps);
  return any(is_pair & (overlaps > own * other * 1e-13 + (own + other) * 1e-17), {-2, -1}, true);
}

/// Makes the first `width` columns of all rows orthogonal: the one-sided method of Jacobi.
Val orthogonalize(Val a, Dim width) {
  const Dim count = a.dim(-2), half = facts().simplify(max(floor_div(count + 1, 2), 1));
  const Val padded = concat({a, full(with(a.shape(), -2, 2 * half - count), 0, a.dtype())}, -2);
  const Val order = next_round(half);
  const Vals done = repeat(kMostSweeps, {padded}, [&](Val, const Vals& before) -> Vals {
    const Val after = repeat(2 * half - 1, before, [&](Val, const Vals& x) -> Vals {
      return {gather(rotate_pairs(x[0], half, width), -2, order)};
    })[0];
    return {after, any(is_unsettled(slice(after, -1, 0, width)), iota(0, a.rank()), false)};
  });
  return slice(done[0], -2, 0, count);
}

/// a = left.T @ (values * right), in float64 and in no order. `values` is a column.
struct Singular {
  Val left, values, right;

  /// `a` should have no more rows than columns.
  static Singular of_wide(Val a, bool with_vectors) {
    a = cast(a, DType::Float64);
    const Val size = largest_in(op("Abs", {a})), scale = where(equal(size, 0), 1, size);
    const Val basis = identity(batch_of(a), a.dim(-2), a.dim(-2), a.dtype());
    const Val both =
        orthogonalize(with_vectors ? concat({a / scale, basis}, -1) : a / scale, a.dim(-1));
    const Val rows = slice(both, -1, 0, a.dim(-1)), lengths = lengths_of(rows);
    const Val values =
        where(is_unsettled(rows) | any(is_nan(rows), {-2, -1}, true), kNaN, lengths * scale);
    return {slice(both, -1, a.dim(-1)), values, rows / where(equal(lengths, 0), 1, lengths)};
  }

  static Singular of(Val a, bool with_vectors) {
    if (prove(le(a.dim(-2), a.dim(-1))) ||
        (!prove(ge(a.dim(-2), a.dim(-1))) && decide(le(a.dim(-2), a.dim(-1)))))
      return of_wide(a, with_vectors);
    const Singular turned = of_wide(transposed(a), with_vectors);
    return {turned.right, turned.values, turned.left};
  }

  Val sorted_values() const {
    const Val row = squeeze(values, -1);
    return Builder::current().node("TopK", {row, sizes({row.dim(-1)})}, {{"axis", -1}}, 2)[0];
  }

  /// Which values count as zero. Each tolerance is a number, or one for each matrix.
  Val negligible(Val a, Val absolute, Val relative) const {
    const auto wide = [](Val x) { return per_matrix(cast(x, DType::Float64)); };
    if (!relative) {
      const double epsilon = a.dtype() == DType::Float64 ? 0x1p-52 : 0x1p-23;
      relative = scalar(Expr::real(epsilon) * max(a.dim(-2), a.dim(-1)), DType::Float64);
      if (absolute) relative = where(cast(absolute, DType::Float64) > 0, 0, relative);
    }
    const Val limit = largest_in(values) * wide(relative);
    return values <= (absolute ? maximum(limit, wide(absolute)) : limit);
  }

  Val inverse_without(Val dropped) const {
    return times(transposed(right), left * where(dropped, 0, 1 / values));
  }
};

Val rank_without(Val dropped) {
  return reduce("ReduceSum", cast(~dropped, DType::Int64), {-2, -1}, false);
}

/// A tensor or a number, which keeps its digits.
Val tolerance(const Operand& given) { return given.as(DType::Float64); }

Val pseudo_inverse(Val a, const Operand& absolute, const Operand& relative, bool symmetric) {
  const Singular svd = Singular::of(symmetric ? mirrored(a) : a, true);
  return cast(svd.inverse_without(svd.negligible(a, tolerance(absolute), tolerance(relative))),
              a.dtype());
}

Val rank(Val a, const Operand& absolute, const Operand& relative, bool symmetric) {
  const Singular svd = Singular::of(symmetric ? mirrored(a) : a, false);
  const Val found = rank_without(svd.negligible(a, tolerance(absolute), tolerance(relative)));
  return where(any(is_nan(svd.values), {-2, -1}, false), -1, found);
}

Vals least_squares(Val a, Val b, const Operand& limit, const std::optional<std::string>& given) {
  const std::string driver = given.value_or("gelsy");
  const bool has_vectors = holds_vectors(a, b), has_values = driver == "gelsd" || driver == "gelss";
  if (has_vectors) b = unsqueeze(b, -1);
  a = batched_with(a, b);
  const Singular svd = Singular::of(a, true);
  const Val dropped = svd.negligible(a, {}, tolerance(limit)), none = full({0}, 0, a.dtype());
  Val x = cast(times(svd.inverse_without(dropped), cast(b, DType::Float64)), a.dtype());
  // This driver counts on full rank.
  if (driver == "gels") x = where(any(dropped, {-2, -1}, true), kNaN, x);
  Val residuals = none;
  if (driver != "gelsy" && decide(gt(a.dim(-2), a.dim(-1)))) {
    if (has_values)
      throw unsupported(fmt::format("`lstsq` of a tall matrix with the driver `{}`", driver),
                        "leave out `driver`")
          .note("the shape of its residuals depends on the rank");
    const Val misses = times(a, x) - b;
    residuals = reduce("ReduceSum", misses * misses, {-2}, false);
  }
  return {has_vectors ? squeeze(x, -1) : x, residuals,
          driver == "gels" ? full({0}, 0, DType::Int64) : rank_without(dropped),
          has_values ? cast(svd.sorted_values(), a.dtype()) : none};
}

Vals polar(Val a) {
  require(ge(a.dim(-2), a.dim(-1)));
  const auto [right, values, left] = Singular::of_wide(transposed(a), true);
  // At a lower rank, the orthogonal factor is not determined.
  const Val is_open = ~(values > largest_in(values) * 1e-15);
  return {cast(times(transposed(left), where(is_open, kNaN, right)), a.dtype()),
          cast(times(transposed(right), values * right), a.dtype())};
}

Val symmetric_eigenvalues(Val a, const std::string& triangle) {
  const Val whole =
      cast(mirrored(triangle == "L" || triangle == "l" ? a : transposed(a)), DType::Float64);
  // Shifted so that none is negative, they are the singular values.
  const Val shift = largest_in(sum_of_rows(op("Abs", {whole})));
  const Val values = singular_values(shift * identity_like(whole) - whole);
  return cast(squeeze(shift, -1) - values, a.dtype());
}

Val condition(Val a, const Arg& order) {
  const Expr* number = order.get<Expr>();
  const double p = number != nullptr ? pinned(*number, "cond").number() : order.is_none() ? 2 : 0;
  if (p == 2 || p == -2) {
    const Val values = singular_values(a), most = pick(values, -1, 0), least = pick(values, -1, -1);
    return cast(p == 2 ? most / least : least / most, a.dtype());
  }
  const Arg axes = {std::vector<Arg>{{Expr(-2)}, {Expr(-1)}}}, keep = {Expr::boolean(false)};
  const auto norm = [&](Val x) { return lowered("linalg_matrix_norm", {{x}, order, axes, keep}); };
  const Val found = norm(a) * norm(inverse_or_nan(a));
  return where(is_nan(found), kInfinity, found);
}

Val nuclear_norm(Val x, const Ints& axes, bool keep) {
  return spectral_norm(x, {std::string("nuc")}, axes, keep);
}

}  // namespace

Val singular_values(Val a) { return Singular::of(a, false).sorted_values(); }

Val spectral_norm(Val x, const Arg& order, const Ints& axes, bool keep) {
  const Ints pair = axes_in(x, axes);
  const Val values = Singular::of(permute(x, other_axes(x, pair) + pair), false).values;
  const Expr* p = order.get<Expr>();
  const Ints last = {values.rank() - 2, values.rank() - 1};
  const Val found = p == nullptr ? reduce("ReduceSum", values, last, false)
                                 : maximum(extreme(values, last, false, decide(gt(*p, 0))), 0);
  return cast(keep ? op("Unsqueeze", {found, ints(pair)}) : found, x.dtype());
}

void add_linalg_spectra_lowerings(Table& table) {
  table.add("linalg_svdvals", [](Val a) { return cast(singular_values(a), a.dtype()); });
  table.add("linalg_eigvalsh", symmetric_eigenvalues);
  table.add("linalg_pinv.atol_rtol_float linalg_pinv.atol_rtol_tensor", pseudo_inverse);
  table.add("linalg_pinv linalg_pinv.rcond_tensor pinverse",
            [](Val a, const Operand& relative, std::optional<bool> symmetric) {
              return pseudo_inverse(a, Val(), relative, symmetric.value_or(false));
            });
  table.add("linalg_matrix_rank.atol_rtol_float linalg_matrix_rank.atol_rtol_tensor", rank);
  table.add("linalg_matrix_rank linalg_matrix_rank.tol_tensor",
            [](Val a, const Operand& absolute, bool symmetric) {
              return rank(a, absolute, 0, symmetric);
            });
  table.add("linalg_lstsq", least_squares);
  table.add("linalg_polar", polar);
  table.add("linalg_cond linalg_cond.p_str", condition);
  table.add("nuclear_norm.dim", nuclear_norm);
  table.add("nuclear_norm", [](Val x, bool keep) { return nuclear_norm(x, {}, keep); });
}

}  // namespace onnxport
