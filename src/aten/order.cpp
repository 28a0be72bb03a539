// Extremes, ranks and sorting. As in PyTorch, NaN wins an extreme and sorts after every number.
#include "aten/order.h"

#include "aten/movement.h"
#include "aten/numerics.h"
#include "aten/table.h"

namespace onnxport {
namespace {

using Axis = std::optional<int64_t>;

template <bool kLargest>
Val extreme_over(Val x, const Ints& axes, std::optional<bool> keep) {
  for (const int64_t axis : axes_in(x, axes)) require(ge(x.dim(axis), 1));
  return extreme(x, axes_in(x, axes), keep.value_or(false), kLargest);
}

template <bool kLargest>
Val extreme_position(Val x, Axis axis, bool keep) {
  if (!axis || x.rank() == 0)
    return reshape(extreme_position<kLargest>(flatten(x), 0, false), Dims(keep ? x.rank() : 0, 1));
  const Attributes how = {{"axis", axis_in(x, *axis)}, {"keepdims", keep ? 1 : 0}};
  const Val position = op(kLargest ? "ArgMax" : "ArgMin", {widened(x)}, how);
  if (!is_float(x.dtype())) return position;
  const Val nan = is_nan(x), first_nan = op("ArgMax", {cast(nan, DType::UInt8)}, how);
  return where(any(nan, {*axis}, keep), first_nan, position);
}

template <bool kLargest>
Vals extreme_and_position(Val x, int64_t axis, bool keep) {
  return {extreme_over<kLargest>(x, {axis}, keep), extreme_position<kLargest>(x, axis, keep)};
}

Vals both_extremes(Val x, const Ints& axes, bool keep) {
  return {extreme_over<false>(x, axes, keep), extreme_over<true>(x, axes, keep)};
}

/// Equal elements keep their order.
Vals topk(Val x, Dim count, int64_t axis, bool largest) {
  if (x.rank() == 0) return {x, scalar(0, DType::Int64)};
  const Vals top =
      Builder::current().node("TopK", {widened(x), sizes({count})},
                              {{"axis", axis_in(x, axis)}, {"largest", largest ? 1 : 0}}, 2);
  return {cast(top[0], x.dtype()), top[1]};
}

Dim length(Val x, int64_t axis) { return x.rank() == 0 ? 1 : x.dim(axis); }

Vals kthvalue(Val x, Dim k, int64_t axis, bool keep) {
  require(ge(k, 1));
  return mapped(topk(x, k, axis, false), [&](Val sorted) {
    if (x.rank() == 0) return sorted;
    return keep ? slice(sorted, axis, -1) : pick(sorted, axis, -1);
  });
}

Vals median(Val x, int64_t axis, bool keep) {
  const Vals middle = kthvalue(x, ceil_div(length(x, axis), 2), axis, keep);
  if (!is_float(x.dtype())) return middle;
  const Val has_nan = any(is_nan(x), axes_in(x, {axis}), keep);
  return {where(has_nan, kNaN, middle[0]),
          where(has_nan, extreme_position<true>(x, axis, keep), middle[1])};
}

Vals median_of_numbers(Val x, int64_t axis, bool keep) {
  if (!is_float(x.dtype()) || x.rank() == 0) return median(x, axis, keep);
  require(ge(x.dim(axis), 1));
  const Val count = reduce("ReduceSum", cast(~is_nan(x), DType::Int64), {axis}, true);
  return mapped(sort(x, axis), [&](Val sorted) {
    const Val middle = gather_elements(sorted, axis, (count - 1) / 2);
    return keep ? middle : squeeze(middle, axis);
  });
}

template <auto kMedian>
Val of_all(Val x) {
  if (is_float(x.dtype()) && decide(eq(x.numel(), 0))) return scalar(Expr::real(kNaN), x.dtype());
  return kMedian(flatten(x), 0, false)[0];
}

template <bool kLargest>
Vals running_extreme(Val x, int64_t axis) {
  if (x.rank() == 0) return {x, scalar(0, DType::Int64)};
  const Val wide = widened(x), best = scan(wide, axis, kLargest ? maximum : minimum);
  // The last element so far that matched the extreme of its time.
  const Val positions = along(arange(x.dim(axis)), axis, x.rank());
  const Val records = where(equal(wide, best) | is_nan(x), positions, 0);
  return {cast(best, x.dtype()), scan(records, axis, maximum)};
}

/// `rank` is a real position in each sorted row.
Val value_at_rank(Val sorted, Val rank, const std::string& interpolation) {
  const auto at = [&](Val whole) {
    return op("GatherElements", {sorted, cast(whole, DType::Int64)}, {{"axis", -1}});
  };
  const Val below = op("Floor", {rank}), above = op("Ceil", {rank});
  if (interpolation == "lower") return at(below);
  if (interpolation == "higher") return at(above);
  if (interpolation == "nearest") return at(op("Round", {rank}));
  const Val weight =
      interpolation == "midpoint" ? scalar(Expr::real(0.5), rank.dtype()) : rank - below;
  return interpolated(at(below), at(above), weight);
}

template <bool kSkipsNaN>
Val quantile(Val x, Val shares, Axis axis, bool keep, const std::string& interpolation) {
  const Ints axes = axes_in(x, axis ? Ints{*axis} : Ints{});
  const Val rows = axis && x.rank() > 0 ? move_axis(x, *axis, -1) : flatten(x);
  const Val last = scalar(rows.dim(-1) - 1, x.dtype());
  const Val missing = reduce("ReduceSum", cast(is_nan(rows), x.dtype()), {-1}, true);
  const Val rank = kSkipsNaN ? flatten(shares) * maximum(last - missing, 0)
                             : where(missing > 0, last, flatten(shares) * last);
  const Val found = value_at_rank(sort(rows, -1, false)[0], rank, interpolation);
  Dims shape = shares.shape();
  for (const int64_t each : iota(0, x.rank()))
    if (keep || !contains(axes, each)) shape.push_back(contains(axes, each) ? 1 : x.dim(each));
  return reshape(move_axis(found, -1, 0), shape);
}

}  // namespace

Vals sort(Val x, int64_t axis, bool descending) {
  return topk(x, length(x, axis), axis, descending);
}

Val insertion_points(Val sorted, Val values, bool right) {
  const Dim size = sorted.dim(-1);
  const Val wanted = sorted.rank() > 1 ? values : flatten(values);
  // A search that has ended may look one past the end.
  sorted = concat({sorted, full(with(sorted.shape(), -1, 1), 0, sorted.dtype())}, -1);
  Val first = full(wanted.shape(), 0, DType::Int64), count = scalar(size, DType::Int64);
  for (int step = binary_digits(size); step > 0; --step) {
    const Val half = count / 2, middle = first + half;
    const Val met = op("GatherElements", {sorted, middle}, {{"axis", -1}});
    const Val after = (count > 0) & ~(right ? met > wanted : met >= wanted);
    first = where(after, middle + 1, first);
    count = where(after, count - half - 1, half);
  }
  return reshape(first, values.shape());
}

void add_order_lowerings(Table& table) {
  table.add("max amax", extreme_over<true>);
  table.add("min amin", extreme_over<false>);
  table.add("argmax", extreme_position<true>);
  table.add("argmin", extreme_position<false>);
  table.add("max.dim", extreme_and_position<true>);
  table.add("min.dim", extreme_and_position<false>);
  table.add("aminmax", both_extremes);
  table.add("topk", topk);
  table.add("sort", sort);
  table.add(
      "sort.stable", +[](Val x, Ignored /*stable*/, int64_t axis, bool descending) {
        return sort(x, axis, descending);
      });
  table.add(
      "argsort",
      +[](Val x, int64_t axis, bool descending) { return sort(x, axis, descending)[1]; });
  table.add(
      "argsort.stable", +[](Val x, Ignored /*stable*/, int64_t axis, bool descending) {
        return sort(x, axis, descending)[1];
      });
  table.add("msort", +[](Val x) { return sort(x, 0, false)[0]; });
  table.add("kthvalue", kthvalue);
  table.add("median.dim", median);
  table.add("median", of_all<median>);
  table.add("nanmedian.dim", median_of_numbers);
  table.add("nanmedian", of_all<median_of_numbers>);
  table.add("cummax", running_extreme<true>);
  table.add("cummin", running_extreme<false>);
  table.add("quantile quantile.scalar", quantile<false>, Promote::ToResult);
  table.add("nanquantile nanquantile.scalar", quantile<true>, Promote::ToResult);
}

}  // namespace onnxport
