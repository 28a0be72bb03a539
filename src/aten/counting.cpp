// Operators whose result has a size that depends on values.
#include "aten/counting.h"

#include "aten/movement.h"
#include "aten/table.h"

namespace onnxport {
namespace {

std::optional<Ints> known_flags(Val mask) {
  if (mask->constant)
    return mapped(mask->constant->numbers(), [](double x) -> int64_t { return x != 0; });
  if (!mask->elements) return std::nullopt;
  return mapped(*mask->elements, [](Expr e) -> int64_t { return decide(truth(e)); });
}

/// The coordinates as the rows of a matrix.
Val coordinate_rows(Val mask) {
  const auto flags = known_flags(mask);
  if (!flags) return op("NonZero", {cast(mask, DType::Bool)});
  const Ints shape = mapped(mask.shape(), &Expr::integer), strides = contiguous_strides(shape);
  Ints rows;
  for (const int64_t axis : iota(0, mask.rank()))
    for (const int64_t i : iota(0, std::ssize(*flags)))
      if ((*flags)[i] != 0) rows.push_back(i / strides[axis] % shape[axis]);
  return Builder::current().constant(
      Tensor::of(DType::Int64, {mask.rank(), std::ssize(rows) / mask.rank()}, rows));
}

Val nonzero(Val x) {
  const Val found = transpose(coordinate_rows(with_rank(x, 1)), 0, 1);
  return x.rank() == 0 ? slice(found, 1, 0, 0) : found;
}

/// A search, so that no size depends on values.
Val nonzero_static(Val x, Dim size, Expr filler) {
  require(ge(size, 0));
  if (x.rank() == 0) return full({size, 0}, 0, DType::Int64);
  const Val seen = minimum(running_count(cast(flatten(x), DType::Bool)), size);
  const Val positions = unsqueeze(starts_passed(seen, size), 1);
  const Dims shape = mapped(x.shape(), [](Dim each) { return facts().simplify(max(each, 1)); });
  const Dims strides =
      mapped(iota(0, x.rank()), [&](int64_t i) { return product(part(shape, i + 1)); });
  return where(positions < x.numel(), op("Mod", {positions / sizes(strides), sizes(shape)}),
               filler);
}

/// One more than the largest of `x`, and at least `least`.
Val class_count(Val x, Dim least) {
  return reduce("ReduceMax", concat({flatten(x) + 1, sizes({least})}, 0), {0}, false);
}

Val bincount(ResultType dtype, Val x, Val weights, Dim least) {
  const Val bins = cast(x, DType::Int64);
  return tally(bins, weights ? cast(weights, dtype) : scalar(1, dtype),
               arange_to(class_count(bins, least)).dim(0));
}

Val one_hot(Val x, Dim classes) {
  const Val labels = decide(lt(classes, 0)) ? arange_to(class_count(x, 0)) : arange(classes);
  return cast(equal(unsqueeze(x, -1), labels), DType::Int64);
}

Val repeat_evenly(Val x, Dim count, std::optional<int64_t> chosen) {
  if (!chosen || x.rank() == 0) x = flatten(x);
  const int64_t axis = axis_in(x, chosen.value_or(0));
  const Val spread = unsqueeze(x, axis + 1);
  return reshape(expand(spread, with(spread.shape(), axis + 1, count)),
                 with(x.shape(), axis, x.dim(axis) * count));
}

Val repeat_by_counts(Val x, Val counts, std::optional<int64_t> chosen, std::optional<Dim> total) {
  if (counts.numel() == 1 && counts->elements)
    return repeat_evenly(x, counts->elements->front(), chosen);
  if (!chosen) x = flatten(x);
  const int64_t axis = chosen.value_or(0);
  return gather(x, axis, runs_of(expand(counts, {x.dim(axis)}), total).run);
}

Dim sum_of(Val lengths) {
  if (lengths->constant) {
    const Ints known = lengths->constant->integers();
    return std::reduce(known.begin(), known.end());
  }
  if (const auto& known = lengths->elements)
    return std::accumulate(known->begin(), known->end(), Dim(0));
  return arange_to(reduce("ReduceSum", lengths, {0}, false)).dim(0);
}

template <bool kUpper>
Val triangle_indices(ResultType dtype, Dim rows, Dim columns, Dim offset) {
  const Val above = arange(columns) - unsqueeze(arange(rows), 1);
  return cast(coordinate_rows(kUpper ? above >= offset : above <= offset), dtype);
}

}  // namespace

Vals coordinates_of(Val mask) {
  const Val rows = coordinate_rows(with_rank(mask, 1));
  if (mask.rank() < 2) return {squeeze(rows, 0)};
  return mapped(iota(0, mask.rank()), [&](int64_t axis) { return pick(rows, 0, axis); });
}

Val arange_to(Val count) {
  return op("Range", {scalar(0, DType::Int64), cast(count, DType::Int64), scalar(1, DType::Int64)});
}

Val running_count(Val counts, int64_t axis) {
  return op("CumSum", {cast(counts, DType::Int64), scalar(axis_in(counts, axis), DType::Int64)});
}

Val tally(Val bins, Val weights, Dim size) {
  return scatter_elements(full({size}, 0, weights.dtype()), 0, bins, expand(weights, bins.shape()),
                          "add");
}

Val starts_passed(Val starts, Dim total) {
  return running_count(slice(tally(starts, scalar(1, DType::Int64), total + 1), 0, 0, total));
}

Runs runs_of(Val lengths, std::optional<Dim> total) {
  lengths = cast(lengths, DType::Int64);
  const Dim count = total ? *total : sum_of(lengths);
  const Val ends = running_count(lengths), run = starts_passed(ends, count);
  return {run, arange(count) - gather(ends - lengths, 0, run)};
}

void add_counting_lowerings(Table& table) {
  table.add("nonzero argwhere", nonzero);
  table.add("nonzero_numpy where", coordinates_of);
  table.add("nonzero_static", nonzero_static);
  table.add("bincount", bincount);
  table.add("one_hot", one_hot);
  table.add("repeat_interleave.self_int", repeat_evenly);
  table.add("repeat_interleave.self_Tensor", repeat_by_counts);
  table.add(
      "repeat_interleave.Tensor", +[](Val counts, std::optional<Dim> total) {
        return cast(runs_of(counts, total).run, counts.dtype());
      });
  table.add("tril_indices", triangle_indices<false>);
  table.add("triu_indices", triangle_indices<true>);
}

}  // namespace onnxport
