// Pools. ONNX's own are used where they fit; otherwise the windows are gathered, one axis at a
// time.
#include "aten/network.h"
#include "aten/table.h"
#include "aten/window.h"

namespace onnxport {
namespace {

/// The windows along one axis: the positions that each reads, and which of them belong to it.
/// The others repeat their window's first or last, so that no tie goes to another entry. Both are
/// [windows, taps].
struct Taps {
  Val positions, belongs;
};

Taps taps_of(const Window& w, Dim size) {
  const Val positions = w.positions(size) - w.before;
  const Val belongs = (positions >= 0) & (positions < size);
  const Val first = reduce("ReduceMin", where(belongs, positions, size - 1), {1}, true);
  return {where(belongs, positions, first), belongs};
}

Taps adaptive_taps(Dim size, Dim count) {
  require(ge(size, 1));
  const Dim divisor = max(count, 1);
  const Val place = unsqueeze(places_along(count, size), 1);
  const Val first = place * size / divisor, last = (place * size + (size - 1)) / divisor;
  const Val positions = first + arange(floor_div(size + divisor - 2, divisor) + 1);
  return {minimum(positions, last), positions <= last};
}

/// `x`, whose axes are those of windows, lined up with a tensor that has `later` axes after them.
Val followed_by(Val x, int64_t later) { return reshape(x, x.shape() + Dims(later, 1)); }

Val window_sums(Val x, int64_t axis, const Taps& taps) {
  const Val belongs = followed_by(taps.belongs, x.rank() - axis - 1);
  return reduce("ReduceSum", where(belongs, take(x, axis, taps.positions), 0), {axis + 1}, false);
}

Val tap_counts(const Taps& taps, DType dtype) {
  return reduce("ReduceSum", cast(taps.belongs, dtype), {1}, false);
}

/// The maxima of the windows over the last axes, and the row-major position of the first of each.
Vals window_maxima(Val x, const std::vector<Taps>& all_taps) {
  const int64_t first = x.rank() - std::ssize(all_taps);
  const Dims plane = part(x.shape(), first);
  Val places = expand(reshape(arange(product(plane)), plane), x.shape());
  for (int64_t axis = x.rank() - 1; axis >= first; --axis) {
    const Val positions = all_taps[axis - first].positions, windows = take(x, axis, positions);
    const Val best = op("ArgMax", {windows}, {{"axis", axis + 1}});
    places = op("GatherElements", {take(places, axis, positions), best}, {{"axis", axis + 1}});
    places = squeeze(places, axis + 1);
    x = reduce("ReduceMax", windows, {axis + 1}, false);
  }
  return {x, places};
}

Windows pool_windows(int64_t rank, const Dims& kernel, const Dims& stride, const Dims& padding,
                     const Dims& dilation) {
  return windows_of(rank, kernel, stride.empty() ? kernel : stride, padding, dilation);
}

/// States `ceil_mode` as more padding at the end, because runtimes and opsets disagree on whether
/// a window may start in the padding. In PyTorch it may not.
Windows rounded_up(Windows windows, Val x) {
  int64_t axis = -std::ssize(windows);
  for (Window& w : windows) {
    const Dim after = facts().simplify(min(w.after + w.stride - 1, w.span() - 1));
    const Dim room = w.before + x.dim(axis++) - w.span();
    if (!prove(eq(floor_div(room + after, w.stride), floor_div(room + w.after, w.stride))))
      w.after = after;
  }
  return windows;
}

bool is_whole(Val x, const Windows& windows) {
  int64_t axis = -std::ssize(windows);
  return std::ranges::all_of(windows, [&](const Window& w) {
    return prove(eq(w.kernel, x.dim(axis++)) & eq(w.dilation, 1) & eq(w.before, 0) &
                 lt(w.after, w.stride));
  });
}

bool fits_onnx(Val x, const Windows& windows) {
  return is_single_precision(x) && is_fixed(windows) &&
         std::ranges::all_of(windows, [](const Window& w) {
           return w.kernel.is_constant() && lt(w.after, w.kernel).is_true();
         });
}

Val onnx_pool(const std::string& name, Val x, const Windows& windows, Attributes attributes = {}) {
  attributes.merge(attributes_of(windows));
  return batched_like(op(name, {with_rank(x, std::ssize(windows) + 2)}, attributes), x);
}

Val whole_average(Val x, int64_t rank) {
  if (const Dim count = product(part(x.shape(), -rank)); !prove(ge(count, 1)))
    return reduce("ReduceSum", x, iota(-rank, 0), true) / count;
  if (is_single_precision(x) && x.rank() == rank + 2) return op("GlobalAveragePool", {x});
  return reduce("ReduceMean", x, iota(-rank, 0), true);
}

std::vector<Taps> all_taps_of(Val x, const Windows& windows) {
  int64_t axis = -std::ssize(windows);
  return mapped(windows, [&](const Window& w) { return taps_of(w, x.dim(axis++)); });
}

/// A dilated window may step over all of a short axis, and then has no maximum.
Val without_missed(Val maxima, Val x, const Windows& windows) {
  for (const int64_t axis : iota(-std::ssize(windows), 0)) {
    const Window& w = windows.end()[axis];
    if (w.dilation == 1 || w.before == 0 || prove(ge(x.dim(axis), w.dilation))) continue;
    const Val is_hit = tap_counts(taps_of(w, x.dim(axis)), DType::Int64) > 0;
    if (!is_float(x.dtype()) && x.dtype() != DType::Int64)
      throw unsupported("a dilated pool of narrow integers whose windows may miss the input",
                        "pool in float32");
    const Operand least = is_float(x.dtype()) ? Operand(-kInfinity) : Operand(INT64_MIN);
    maxima = where(followed_by(is_hit, -axis - 1), maxima, least);
  }
  return maxima;
}

template <int Rank>
Vals max_pool_with_indices(Val x, const Dims& kernel, const Dims& stride, const Dims& padding,
                           const Dims& dilation, bool ceil_mode) {
  Windows windows = pool_windows(Rank, kernel, stride, padding, dilation);
  if (ceil_mode) windows = rounded_up(windows, x);
  Vals results = window_maxima(x, all_taps_of(x, windows));
  if (is_whole(x, windows)) {
    results[0] = reduce("ReduceMax", x, iota(-Rank, 0), true);
  } else if (fits_onnx(x, windows)) {
    results[0] = onnx_pool("MaxPool", x, windows);
  }
  results[0] = without_missed(results[0], x, windows);
  return results;
}

template <int Rank>
Val max_pool(Val x, const Dims& kernel, const Dims& stride, const Dims& padding,
             const Dims& dilation, bool ceil_mode) {
  return max_pool_with_indices<Rank>(x, kernel, stride, padding, dilation, ceil_mode)[0];
}

/// For each window, how many entries PyTorch divides by. `given` has the padding as asked for.
Val divisors(Val x, const Windows& windows, const Windows& given, bool count_padding) {
  Val counts = scalar(1, x.dtype());
  for (const int64_t i : iota(0, std::ssize(windows))) {
    const int64_t axis = i - std::ssize(windows);
    const Window& w = windows[i];
    const Val start = arange(w.count(x.dim(axis))) * w.stride - w.before;
    const Val end = minimum(start + w.kernel, x.dim(axis) + (count_padding ? given[i].after : 0));
    const Val count = end - (count_padding ? start : maximum(start, 0));
    counts = counts * followed_by(cast(count, x.dtype()), -axis - 1);
  }
  return counts;
}

template <int Rank>
Val avg_pool(Val x, const Dims& kernel, const Dims& stride, const Dims& padding, bool ceil_mode,
             bool count_padding, std::optional<Expr> divisor) {
  const Windows given = pool_windows(Rank, kernel, stride, padding, {1});
  const Windows windows = ceil_mode ? rounded_up(given, x) : given;
  if (!divisor && is_whole(x, windows)) return whole_average(x, Rank);
  Val sums = x;
  if (fits_onnx(x, windows)) {
    const auto average = [&](int64_t with_padding) {
      return onnx_pool("AveragePool", x, windows, {{"count_include_pad", with_padding}});
    };
    const Dims margins = mapped(given, &Window::after);
    if (!divisor && (!count_padding || margins == Dims(Rank, 0))) return average(0);
    if (!divisor && margins == mapped(windows, &Window::after)) return average(1);
    sums = average(1) * product(mapped(windows, &Window::kernel));
  } else {
    int64_t axis = x.rank() - Rank;
    for (const Taps& taps : all_taps_of(x, windows)) sums = window_sums(sums, axis++, taps);
  }
  return divisor ? sums / *divisor : sums / divisors(x, windows, given, count_padding);
}

/// The windows of an ordinary pool that gives `size`, if each axis shrinks by a constant factor.
std::optional<Windows> even_windows(Val x, const Dims& size) {
  Windows windows;
  int64_t axis = -std::ssize(size);
  for (const Dim count : size) {
    const Dim whole = x.dim(axis++);
    const Dim factor = facts().point().value(floor_div(whole, max(count, 1)));
    if (factor == 0 || !prove(eq(whole, factor * count))) return std::nullopt;
    windows.push_back({factor, factor});
  }
  return fits_onnx(x, windows) ? std::optional(windows) : std::nullopt;
}

template <int Rank>
Val adaptive_avg_pool(Val x, const Dims& size) {
  return adaptive_average(x, per_axis(size, Rank));
}

template <int Rank>
Vals adaptive_max_pool(Val x, const Dims& given) {
  const Dims size = per_axis(given, Rank);
  int64_t axis = -Rank;
  Vals results = window_maxima(
      x, mapped(size, [&](Dim count) { return adaptive_taps(x.dim(axis++), count); }));
  if (size == Dims(Rank, 1)) {
    results[0] = reduce("ReduceMax", x, iota(-Rank, 0), true);
  } else if (const auto windows = even_windows(x, size)) {
    results[0] = onnx_pool("MaxPool", x, *windows);
  }
  return results;
}

Val max_unpool(Val x, Unpromoted indices, const Dims& size) {
  const Dims planes = part(x.shape(), 0, -std::ssize(size));
  const Dims flat = planes + Dims{product(part(x.shape(), -std::ssize(size)))};
  const Val zeros = full(planes + Dims{product(size)}, 0, x.dtype());
  return reshape(
      op("ScatterElements", {zeros, reshape(indices, flat), reshape(x, flat)}, {{"axis", -1}}),
      planes + size);
}

template <int Rank>
void add_pools(Table& table) {
  const auto add = [&](fmt::format_string<int> names, const Lowering& lowering) {
    table.add(fmt::format(names, Rank), lowering, Promote::Arithmetic);
  };
  add("max_pool{}d", max_pool<Rank>);
  add("max_pool{}d_with_indices", max_pool_with_indices<Rank>);
  add("avg_pool{}d", avg_pool<Rank>);
  add("adaptive_avg_pool{}d", adaptive_avg_pool<Rank>);
  add("adaptive_max_pool{}d", adaptive_max_pool<Rank>);
}

}  // namespace

Val adaptive_average(Val x, const Dims& size) {
  const int64_t rank = std::ssize(size), first = x.rank() - rank;
  if (facts().equal(part(x.shape(), first), size)) return x;
  if (size == Dims(rank, 1)) return whole_average(x, rank);
  if (const auto windows = even_windows(x, size)) return onnx_pool("AveragePool", x, *windows);
  for (const int64_t axis : iota(first, x.rank())) {
    const Dim count = size[axis - first];
    if (count == 1) {
      x = reduce("ReduceMean", x, {axis}, true);
    } else if (!facts().equal(count, x.dim(axis))) {
      const Taps taps = adaptive_taps(x.dim(axis), count);
      x = window_sums(x, axis, taps) / along(tap_counts(taps, x.dtype()), axis, x.rank());
    }
  }
  return x;
}

void add_pool_lowerings(Table& table) {
  add_pools<1>(table);
  add_pools<2>(table);
  add_pools<3>(table);
  table.add("_adaptive_avg_pool2d", adaptive_avg_pool<2>, Promote::Arithmetic);
  table.add("_adaptive_avg_pool3d", adaptive_avg_pool<3>, Promote::Arithmetic);
  table.add("max_unpool2d max_unpool3d", max_unpool, Promote::Arithmetic);
}

}  // namespace onnxport
