// Sums, products, moments and norms, over axes or running along one.
#include "aten/counting.h"
#include "aten/matrices.h"
#include "aten/movement.h"
#include "aten/numerics.h"
#include "aten/table.h"

namespace onnxport {
namespace {

Dim count_over(Val x, const Ints& axes) {
  return product(mapped(axes_in(x, axes), [&](int64_t axis) { return x.dim(axis); }));
}

Val over(const std::string& name, Val x, const Ints& axes, bool keep) {
  return reduce(name, x, axes_in(x, axes), keep);
}

Val cumsum(Val x, int64_t axis) {
  if (x.rank() == 0) return x;
  return op("CumSum", {full_precision(x), scalar(axis_in(x, axis), DType::Int64)});
}

Val cumprod(Val x, int64_t axis) {
  return scan(full_precision(x), axis, [](Val a, Val b) { return a * b; });
}
Val logcumsumexp(Val x, int64_t axis) { return scan(full_precision(x), axis, log_add_exp); }

/// ONNX Runtime reduces integers in a double. The end of a running result keeps every digit.
Val exact_total(Val x, const Ints& axes, bool keep, Val (*running)(Val, int64_t), int start) {
  const Ints all = axes_in(x, axes);
  for (const int64_t axis : all) {
    if (!prove(ge(x.dim(axis), 1)))
      x = concat({full(with(x.shape(), axis, 1), start, x.dtype()), x}, axis);
    x = slice(running(x, axis), axis, -1);
  }
  return keep || all.empty() ? x : op("Squeeze", {x, ints(all)});
}

/// Whether `x` is known, or was widened from a type whose sums fit in a double.
bool has_small_sums(Val x) {
  const Node* maker = x->producer;
  return x->elements ||
         (maker != nullptr && maker->op == "Cast" && size_of(maker->inputs[0]->type.dtype) < 4);
}

Val sum(Val x, const Ints& axes, bool keep) {
  if (is_float(x.dtype()) || has_small_sums(x)) return over("ReduceSum", x, axes, keep);
  return exact_total(x, axes, keep, cumsum, 0);
}

Val prod(Val x, const Ints& axes, bool keep) {
  if (is_float(x.dtype()) || x->elements) return over("ReduceProd", x, axes, keep);
  return exact_total(x, axes, keep, cumprod, 1);
}

Val mean(Val x, const Ints& axes, bool keep) {
  // ReduceMean of nothing is 0, where PyTorch gives NaN.
  const Dim count = count_over(x, axes);
  if (prove(ge(count, 1))) return over("ReduceMean", x, axes, keep);
  return sum(full_precision(x), axes, keep) / count;
}

Val nansum(Val x, const Ints& axes, bool keep) { return sum(where(is_nan(x), 0, x), axes, keep); }
Val nanmean(Val x, const Ints& axes, bool keep) {
  x = full_precision(x);
  return nansum(x, axes, keep) / sum(cast(~is_nan(x), x.dtype()), axes, keep);
}

Val logsumexp(Val x, const Ints& axes, bool keep) { return over("ReduceLogSumExp", x, axes, keep); }

Val any_true(Val x, const std::optional<Ints>& axes, bool keep) {
  return any(cast(x, DType::Bool),
             axes && axes->empty() ? Ints{} : axes_in(x, axes.value_or(Ints{})), keep);
}
Val all_true(Val x, const std::optional<Ints>& axes, bool keep) {
  return ~any_true(~cast(x, DType::Bool), axes, keep);
}

Val count_nonzero(Val x, const Ints& axes) {
  return over("ReduceSum", cast(cast(x, DType::Bool), DType::Int64), axes, false);
}

/// Of sizes, which are not negative, so that the largest of none is 0.
Val extreme_size(Val sizes, const Ints& axes, bool keep, bool largest) {
  const Val found = extreme(sizes, axes_in(sizes, axes), keep, largest);
  return prove(ge(count_over(sizes, axes), 1)) ? found : maximum(found, 0);
}

Val norm(Val x, std::optional<double> order, const Ints& axes, bool keep) {
  x = full_precision(x);
  const double p = order.value_or(2);
  if (p == 2 && x.rank() > 0) return over("ReduceL2", x, axes, keep);
  if (p == 0) return sum(cast(~equal(x, 0), x.dtype()), axes, keep);
  const Val size = op("Abs", {x});
  if (p == 1) return sum(size, axes, keep);
  if (p == kInfinity || p == -kInfinity) return extreme_size(size, axes, keep, p > 0);
  return elementwise("Pow", {sum(elementwise("Pow", {size, p}), axes, keep), 1 / p});
}

Val cdist(Val a, Val b, double order) {
  return norm(unsqueeze(a, -2) - unsqueeze(b, -3), order, {-1}, false);
}

Val pdist(Val x, double order) {
  const Dim count = x.dim(0);
  const auto [row, place] = runs_of((count - 1) - arange(count), floor_div(count * (count - 1), 2));
  return norm(gather(x, 0, row) - gather(x, 0, row + place + 1), order, {-1}, false);
}

/// `x` with its slices along `axis` scaled down to a norm of at most `limit`, where `chosen`.
Val limited(Val x, double order, int64_t axis, Expr limit, Val chosen) {
  const Ints others = other_axes(x, {axis_in(x, axis)});
  const Val size = norm(x, order, others, true);
  return full_precision(x) * where(chosen & (size > limit), limit / (size + 1e-7), 1);
}
Val renorm(Val x, double order, int64_t axis, Expr limit) {
  return limited(x, order, axis, limit, scalar(1, DType::Bool));
}
Val embedding_renorm(Val weight, Val indices, Expr limit, double order) {
  const Val uses = tally(flatten(indices), scalar(1, DType::Int64), weight.dim(0));
  return cast(limited(weight, order, 0, limit, unsqueeze(uses > 0, 1)), weight.dtype());
}

Val pairwise_distance(ResultType dtype, Unpromoted a, Unpromoted b, double order, double nudge,
                      bool keep) {
  // Integers wrap around before they become floats.
  const DType common = common_type({a, b});
  const Val gap = cast(widened(cast(a, common)) - widened(cast(b, common)), common);
  return norm(full_precision(cast(gap, dtype)) + nudge, order, {-1}, keep);
}

Val cosine_similarity(Val a, Val b, int64_t axis, double least_norm) {
  const Vals units = mapped(broadcast_all({full_precision(a), full_precision(b)}), [&](Val x) {
    return x / maximum(norm(x, 2, {axis}, true), least_norm);
  });
  return sum(units[0] * units[1], {axis}, false);
}

Val matrix_norm(Val x, const Arg& order, Ints axes, bool keep) {
  axes = axes_in(x, axes);
  const auto* name = order.get<std::string>();
  if (name != nullptr && *name == "fro") return norm(x, 2, axes, keep);
  const double p = name != nullptr ? 2 : pinned(*order.get<Expr>(), "matrix_norm").number();
  if (std::abs(p) == 2) return spectral_norm(x, order, axes, keep);
  const size_t summed = std::abs(p) == 1 ? 0 : 1;
  const Val found =
      extreme_size(norm(x, 1, {axes.at(summed)}, true), {axes.at(1 - summed)}, true, p > 0);
  return keep ? found : op("Squeeze", {found, ints(axes)});
}

Val vector_or_matrix_norm(Val x, const Arg& order, const Ints& axes, bool keep) {
  if (order.is_none()) return norm(x, 2, axes, keep);
  if (axes_in(x, axes).size() == 2 || order.get<Expr>() == nullptr)
    return matrix_norm(x, order, axes, keep);
  return norm(x, pinned(*order.get<Expr>(), "norm").number(), axes, keep);
}

/// The variance or its root, and then the mean if that is wanted too.
struct Spread {
  bool root, with_mean;

  Vals operator()(Val x, const Ints& axes, std::optional<Expr> correction, bool keep) const {
    const Val wide = full_precision(x), centre = mean(wide, axes, true), gap = wide - centre;
    const Expr lost = correction.value_or(1);
    const Dim count = count_over(x, axes);
    // Of no elements the result is NaN, whatever the correction.
    const Expr freedom =
        facts().simplify(select(lt(lost, 0) & eq(count, 0), 0, max(count - lost, 0)));
    const Val variance = sum(gap * gap, axes, keep) / freedom;
    const Val spread = cast(root ? op("Sqrt", {variance}) : variance, x.dtype());
    if (!with_mean) return {spread};
    return {spread, cast(reshape(centre, spread.shape()), x.dtype())};
  }
};

/// Of the rows of `x`, as a matrix even if there is one.
Val covariances(Val x, Expr correction, Val frequencies, Val importances) {
  x = with_rank(full_precision(x), 2);
  const auto factor = [&](Val given) {
    return given ? cast(given, x.dtype()) : scalar(1, x.dtype());
  };
  const Val weights = expand(factor(frequencies) * factor(importances), {x.dim(1)});
  const Val total = sum(weights, {0}, false), gap = x - sum(x * weights, {1}, true) / total;
  const Val lost =
      importances ? sum(weights * factor(importances), {0}, false) / total : factor({});
  return op("MatMul", {gap, transpose(gap * weights, 0, 1)}) /
         maximum(total - lost * correction, 0);
}
Val alone_if_single(Val matrix) {
  return decide(eq(matrix.dim(0), 1)) ? reshape(matrix, {}) : matrix;
}

Val cov(Val x, Expr correction, Unpromoted frequencies, Unpromoted importances) {
  return alone_if_single(covariances(x, correction, frequencies, importances));
}
Val corrcoef(Val x) {
  const Val c = covariances(x, 1, {}, {}), deviations = op("Sqrt", {diagonal(c, 0, 0, 1)});
  return alone_if_single(minimum(maximum(c / unsqueeze(deviations, 1) / deviations, -1), 1));
}

Val diff(Val x, int64_t order, int64_t axis, Val before, Val after) {
  if (order == 0) return x;
  if (before) x = concat({before, x}, axis);
  if (after) x = concat({x, after}, axis);
  for (int64_t i = 0; i < order; ++i) {
    const Val later = slice(x, axis, 1), earlier = slice(x, axis, 0, -1);
    x = x.dtype() == DType::Bool ? op("Xor", {later, earlier}) : later - earlier;
  }
  return x;
}

/// The area between each two neighbours. `spacing` is their distance, or a tensor of positions.
Val trapezoids(Val y, const Arg& spacing, int64_t axis) {
  y = full_precision(y);
  axis = axis_in(y, axis) - y.rank();
  const Val heights = (slice(y, axis, 1) + slice(y, axis, 0, -1)) * 0.5;
  if (const auto* step = spacing.get<Expr>()) return heights * *step;
  const Val x = cast(*spacing.get<Val>(), y.dtype());
  const Val places = x.rank() == 1 ? along(x, y.rank() + axis, y.rank()) : with_rank(x, y.rank());
  return heights * diff(places, 1, axis, {}, {});
}

}  // namespace

void add_reduction_lowerings(Table& table) {
  const auto formula = [&](std::string_view names, Lowering lowering) {
    table.add(names, std::move(lowering), Promote::Arithmetic);
  };
  formula("sum.dim_IntList", sum);
  formula("sum", +[](Val x) { return sum(x, {}, false); });
  formula("prod.dim_int", prod);
  formula("prod", +[](Val x) { return prod(x, {}, false); });
  formula("mean.dim", mean);
  formula("mean", +[](Val x) { return mean(x, {}, false); });
  formula("nansum", nansum);
  formula("linalg_vecdot", +[](Val a, Val b, int64_t axis) { return sum(a * b, {axis}, false); });
  formula("trace", +[](Val x) { return sum(diagonal(x, 0, 0, 1), {}, false); });
  formula("nanmean", nanmean);
  formula("logsumexp special_logsumexp", logsumexp);
  formula("cumsum", cumsum);
  formula("cumprod", cumprod);
  formula("logcumsumexp", logcumsumexp);
  formula("linalg_vector_norm norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype", norm);
  formula(
      "norm.Scalar norm.ScalarOpt_dtype",
      +[](Val x, std::optional<double> order) { return norm(x, order, {}, false); });
  formula(
      "frobenius_norm.dim",
      +[](Val x, const Ints& axes, bool keep) { return norm(x, 2, axes, keep); });
  formula("linalg_matrix_norm linalg_matrix_norm.str_ord", matrix_norm);
  formula("linalg_norm linalg_norm.ord_str", vector_or_matrix_norm);
  formula("cdist _cdist_forward", cdist);
  formula("dist", +[](Val a, Val b, double order) { return norm(a - b, order, {}, false); });
  formula("pdist _pdist_forward", pdist);
  formula("renorm", renorm);
  table.add("embedding_renorm", embedding_renorm);
  formula("cov", cov);
  formula("corrcoef", corrcoef);
  formula("pairwise_distance", pairwise_distance);
  formula("cosine_similarity", cosine_similarity);
  formula(
      "trapezoid.x trapezoid.dx trapz.x trapz.dx", +[](Val y, const Arg& x, int64_t axis) {
        return sum(trapezoids(y, x, axis), {axis}, false);
      });
  formula(
      "cumulative_trapezoid.x cumulative_trapezoid.dx",
      +[](Val y, const Arg& x, int64_t axis) { return cumsum(trapezoids(y, x, axis), axis); });
  table.add("diff", diff, Promote::ToResult);
  table.add("count_nonzero count_nonzero.dim_IntList", count_nonzero);

  for (const auto& [name, test] : {std::pair{"any", &any_true}, {"all", &all_true}})
    table.add(fmt::format("{0} {0}.dim {0}.dims", name),
              [test = test](ResultType dtype, Val x, const std::optional<Ints>& axes,
                            std::optional<bool> keep) {
                return cast(test(x, axes, keep.value_or(false)), dtype);
              });

  for (const auto& [name, spread] : {std::pair{"var", Spread{false, false}},
                                     {"std", Spread{true, false}},
                                     {"var_mean", Spread{false, true}},
                                     {"std_mean", Spread{true, true}}}) {
    // `unbiased` is a correction of 1 or 0.
    table.add(fmt::format("{0}.dim {0}.correction", name), spread);
    table.add(name,
              [spread = spread](Val x, Expr unbiased) { return spread(x, {}, unbiased, false); });
  }
}

}  // namespace onnxport
