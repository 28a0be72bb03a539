// Histograms. A bin holds its lower edge, and the last one also its upper edge.
#include "aten/counting.h"
#include "aten/factory.h"
#include "aten/movement.h"
#include "aten/numerics.h"
#include "aten/order.h"
#include "aten/table.h"

namespace onnxport {
namespace {

struct Span {
  Val low, high;

  /// From the least to the largest of a vector, or `otherwise` if it is empty.
  static Span of(Val x, const Span& otherwise) {
    const auto end = [&](bool largest, Val spare) {
      const Val filler = expand(spare, {facts().simplify(max(1 - x.dim(0), 0))});
      return extreme(concat({x, filler}, 0), {0}, false, largest);
    };
    return {end(false, otherwise.low), end(true, otherwise.high)};
  }
  static Span given(Expr low, Expr high, DType dtype) {
    return {scalar(low, dtype), scalar(high, dtype)};
  }

  Span widened_if_empty(double margin) const {
    const Val extra = cast(equal(low, high), low.dtype()) * margin;
    return {low - extra, high + extra};
  }
};

Val histc(Val x, Dim bins, Expr from, Expr to) {
  const Val values = full_precision(flatten(x));
  Span span = Span::given(from, to, values.dtype());
  if (decide(eq(from, to))) span = Span::of(values, span).widened_if_empty(1);
  const Val inside = (values >= span.low) & (values <= span.high);
  const Val place = where(inside, (values - span.low) * bins / (span.high - span.low), 0);
  return tally(minimum(cast(place, DType::Int64), bins - 1), cast(inside, values.dtype()), bins);
}

/// The points of `x`, one vector for each coordinate.
Vals coordinates_in(Val x, int64_t count) {
  require(eq(x.dim(-1), count));
  return mapped(iota(0, count), [&](int64_t i) { return flatten(pick(x, -1, i)); });
}

Vals even_edges(Val x, const Dims& bins, const std::vector<Expr>& range) {
  const Vals coordinates = coordinates_in(x, std::ssize(bins));
  return mapped(iota(0, std::ssize(bins)), [&](int64_t i) {
    const Span span = range.empty() ? Span::of(coordinates[i], Span::given(0, 1, x.dtype()))
                                    : Span::given(range.at(2 * i), range.at(2 * i + 1), x.dtype());
    const auto [low, high] = span.widened_if_empty(0.5);
    return linspace(x.dtype(), low, high, bins[i] + 1);
  });
}

Val count_between(Val x, const Vals& edges, Val weights, bool density) {
  const int64_t rank = std::ssize(edges);
  const Vals coordinates = coordinates_in(x, rank);
  const Dims shape = mapped(edges, [](Val each) { return each.dim(0) - 1; });
  Val cell = scalar(0, DType::Int64), volume = scalar(1, x.dtype());
  weights = weights ? flatten(weights) : volume;
  for (const int64_t i : iota(0, rank)) {
    const Val at = coordinates[i], own = edges[i];
    cell = cell * shape[i] + insertion_points(slice(own, 0, 1, -1), at, true);
    weights = where((at >= pick(own, 0, 0)) & (at <= pick(own, 0, -1)), weights, 0);
    volume = volume * along(slice(own, 0, 1) - slice(own, 0, 0, -1), i, rank);
  }
  const Val counts = reshape(tally(cell, weights, product(shape)), shape);
  return density ? counts / reduce("ReduceSum", counts, iota(0, rank), false) / volume : counts;
}

Val count_evenly(Val x, const Dims& bins, const std::vector<Expr>& range, Val weights,
                 bool density) {
  return count_between(x, even_edges(x, bins, range), weights, density);
}

Vals histogram(Val x, Val edges, Val weights, bool density) {
  return {count_between(unsqueeze(x, -1), {edges}, weights, density), edges};
}

Vals even_histogram(Val x, Dim bins, const std::vector<Expr>& range, Val weights, bool density) {
  return histogram(x, even_edges(unsqueeze(x, -1), {bins}, range)[0], weights, density);
}

}  // namespace

void add_histogram_lowerings(Table& table) {
  table.add("histc", histc, Promote::Arithmetic);
  table.add("histogram.bins_tensor", histogram);
  table.add("histogram.bin_ct", even_histogram);
  table.add("_histogramdd_bin_edges", even_edges);
  table.add("_histogramdd_from_bin_cts", count_evenly);
  table.add("_histogramdd_from_bin_tensors", count_between);
}

}  // namespace onnxport
