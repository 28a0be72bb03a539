// Linear and cubic resampling: a Resize where that equals PyTorch, else weighted sums of entries.
#include <cmath>
#include <numbers>

#include "aten/network.h"
#include "aten/resize.h"

namespace onnxport {
namespace {

struct Sampling {
  Filter filter;
  bool align_corners, antialias;

  int radius() const { return static_cast<int>(filter) + 1; }
  double cubic_slope() const { return antialias ? -0.5 : -0.75; }
  /// Whether PyTorch leaves an axis alone when its size stays, whatever the scale.
  bool skips_unchanged() const { return filter == Filter::Linear || antialias; }
  Cond skips(const Stretch& s) const { return Expr::boolean(skips_unchanged()) & eq(s.from, s.to); }
};

Val weights_at(Val offsets, const Sampling& how) {
  const Val t = minimum(op("Abs", {offsets}), how.radius());
  if (how.filter == Filter::Linear) return 1 - t;
  if (how.filter == Filter::Cubic) return cubic_weights(offsets, how.cubic_slope());
  const auto sinc = [](Val angle) { return op("Sin", {angle}) / angle; };
  return where(equal(t, 0), 1, sinc(t * std::numbers::pi) * sinc(t * (std::numbers::pi / 3)));
}

/// `taps` and `weights` are [samples, entries of each].
Val sums_of(Val x, int64_t axis, Val taps, Val weights) {
  const Val lined_up = reshape(weights, weights.shape() + Dims(x.rank() - axis - 1, 1));
  return reduce("ReduceSum", take(x, axis, cast(taps, DType::Int64)) * lined_up, {axis + 1}, false);
}

Val weighted_sums(Val x, int64_t axis, const Stretch& s, const Sampling& how) {
  const DType dtype = x.dtype();
  const Expr step = facts().simplify(select(
      how.skips(s), Expr::real(1),
      how.align_corners ? true_div((s.from - 1) * min(s.to - 1, 1), max(s.to - 1, 1)) : s.step()));
  const Val counts = unsqueeze(cast(places_along(s.to, s.from), dtype), 1);
  // With antialiasing, `align_corners` changes the step only.
  const Val centers =
      how.align_corners && !how.antialias ? counts * step : (counts + 0.5) * step - 0.5;
  const Expr width = how.antialias ? max(step, 1) : 1;
  const Dim reach = ceil(width * how.radius());
  const Val taps = op("Floor", {centers}) + cast(arange(2 * reach) - (reach - 1), dtype);
  const Val inside = elementwise("Clip", {taps, 0, s.from - 1});
  Val weights = weights_at((taps - centers) / width, how);
  if (how.antialias) {
    weights = where(equal(taps, inside), weights, 0);
    weights = weights / reduce("ReduceSum", weights, {1}, true);
  }
  return sums_of(x, axis, inside, weights);
}

/// The size comes from a product with a float32, which runtimes round and shape inference does not.
/// This scale is within rounding of PyTorch's, and gives PyTorch's size both ways.
Expr safe_scale(const Stretch& s) {
  const Expr plain = call("float32", s.scale.value()), size = s.from * plain;
  if (plain.is_constant() && (std::fmod(s.scale->number(), 1.0 / 64) == 0 ||
                              (floor(size) == s.to && floor(call("float32", size)) == s.to)))
    return plain;
  return min(max(*s.scale, true_div(s.to, s.from) * Expr::real(1 + 0x1p-23)),
             true_div(s.to + 1, s.from) * Expr::real(1 - 0x1p-22));
}

/// ONNX Runtime copies the input when no size changes. That is wrong if a scale moves the samples.
bool may_copy_wrongly(const Stretches& stretches) {
  std::vector<Cond> same, moved;
  for (const Stretch& s : stretches) {
    same.push_back(eq(s.from, s.to));
    if (!s.scale) continue;
    same.push_back(ge(*s.scale, 1));
    // From 1.5 on, only a single entry keeps its size.
    moved.push_back(lt(*s.scale, Expr::real(1.5)));
  }
  return !prove(!(all_of(same) & any_of(moved)));
}

bool resize_agrees(Val x, const Stretches& stretches, const Sampling& how) {
  const auto fits = [](const Stretch& s) { return !s.scale || s.takes_size_from_scale(); };
  return x.dtype() == DType::Float32 && how.filter != Filter::Lanczos &&
         !(how.antialias && how.align_corners) && std::ranges::all_of(stretches, fits) &&
         (how.skips_unchanged() || !may_copy_wrongly(stretches));
}

Attributes attributes_of(const Sampling& how) {
  Attributes attributes = {
      {"mode", how.filter == Filter::Cubic ? "cubic" : "linear"},
      {"coordinate_transformation_mode", how.align_corners ? "align_corners" : "half_pixel"}};
  if (how.filter == Filter::Cubic) attributes["cubic_coeff_a"] = how.cubic_slope();
  if (how.antialias) attributes.insert({{"antialias", 1}, {"exclude_outside", 1}});
  return attributes;
}

}  // namespace

Val cubic_weights(Val offsets, double slope) {
  const Val t = minimum(op("Abs", {offsets}), 2);
  return where(t < 1, (t * (slope + 2) - (slope + 3)) * t * t + 1,
               (((t - 5) * t + 8) * t - 4) * slope);
}

Val resize_by_area(Val x, const Stretches& stretches) {
  const Cond shrinks = all_of(mapped(stretches, [](const Stretch& s) { return ge(s.step(), 1); }));
  for (const int64_t i : iota(0, std::ssize(stretches))) {
    const Stretch& s = stretches[i];
    const Val start = unsqueeze(cast(places_along(s.to, s.from), DType::Float64), 1) * s.step();
    const Val first = op("Floor", {start}),
              taps = first + cast(arange(ceil(s.step()) + 1), DType::Float64);
    // Each entry counts by its overlap with the sample. If any axis grows, only two entries count.
    const Val end = minimum(start + s.step(), s.from);
    const Val overlap = maximum(minimum(taps + 1, end) - maximum(taps, start), 0) / (end - start);
    const Val beyond = maximum(1 - (first + 1 - start) / s.step(), 0),
              share = beyond - op("Floor", {beyond});
    const Val pair = where(equal(taps, first), 1 - share, where(equal(taps, first + 1), share, 0));
    x = sums_of(x, i + 2, minimum(taps, s.from - 1),
                cast(where(scalar(shrinks, DType::Bool), overlap, pair), x.dtype()));
  }
  return x;
}

Val resize_filtered(Val x, Stretches stretches, Filter filter, bool align_corners, bool antialias) {
  const Sampling how{filter, align_corners, antialias};
  if (align_corners)
    for (Stretch& s : stretches) s.scale.reset();
  if (!resize_agrees(x, stretches, how)) {
    for (const int64_t i : iota(0, std::ssize(stretches)))
      x = weighted_sums(x, i + 2, stretches[i], how);
    return x;
  }
  if (std::ranges::none_of(stretches, &Stretch::has_scale))
    return resize_to_sizes(x, stretches, attributes_of(how));
  const std::vector<Expr> scales = mapped(stretches, [&](Stretch s) {
    if (!s.scale) s.scale = true_div(s.to, s.from);
    return facts().simplify(select(how.skips(s), Expr::real(1), safe_scale(s)));
  });
  return resize_by_scales(x, stretches, scales, attributes_of(how));
}

}  // namespace onnxport
