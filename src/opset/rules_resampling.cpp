// Resize from other operators, one axis after the other.
#include <cmath>

#include "opset/rules.h"

namespace onnxport::opset {
namespace {

const std::string kCoordinates = "coordinate_transformation_mode";

/// What happens to one axis. Runtimes compute positions in float32, and so do we.
struct Stretch {
  int64_t axis;
  Dim from, to;
  Val scale;
  bool is_ratio;   // whether the scale stands for `to / from`
  Val start, end;  // of the region, if it is cropped
  Val copies;      // 1 if the whole Resize is a copy and else 0, where the sizes decide that

  double growth() const { return scale->constant ? scale->constant->numbers()[0] : 1; }
};

Val real(Dim size) { return scalar(size, DType::Float32); }
Dim whole(Rewrite& n, Val x) { return n.sizes_in(cast(op("Floor", {x}), DType::Int64))[0]; }

/// Some runtimes compute sizes only from integers, which is exact for a short binary fraction.
Dim scaled_size(Rewrite& n, Dim from, Val scale) {
  constexpr int64_t kDenominator = 64;
  const double numerator = scale->constant ? scale->constant->numbers()[0] * kDenominator : 0.5;
  if (numerator != std::floor(numerator) || numerator > INT32_MAX)
    return whole(n, real(from) * scale);
  return floor_div(from * static_cast<int64_t>(numerator), kDenominator);
}

/// The axes that change, in the order that keeps the tensors between them smallest.
std::vector<Stretch> stretches_of(Rewrite& n) {
  const Val x = n.input(0);
  const bool by_sizes = n.operand(3) && n.input(3).numel() != 0;
  const Val given = n.input(by_sizes ? 3 : 2);
  need(static_cast<bool>(given), "it has neither scales nor sizes");
  const bool crops = n.text(kCoordinates) == "tf_crop_and_resize";
  need(!crops || (n.operand(1) && by_sizes), "it crops, but not a given region to given sizes");
  const Ints axes = n.attribute("axes", iota(0, x.rank()));
  const Dims &before = n.node.inputs[0]->type.shape, &after = n.node.outputs[0]->type.shape;
  const std::string policy = n.attribute<std::string>("keep_aspect_ratio_policy", "stretch");
  const auto ratio = [&](int64_t i) {
    return cast(pick(given, 0, i), DType::Float32) / real(x.dim(from_front(axes[i], x.rank())));
  };
  Val common;
  for (int64_t i = 0; by_sizes && policy != "stretch" && i < std::ssize(axes); ++i)
    common = common ? op(policy == "not_larger" ? "Min" : "Max", {common, ratio(i)}) : ratio(i);
  std::vector<Stretch> stretches;
  for (int64_t i = std::ssize(axes) - 1; i >= 0; --i) {
    const int64_t axis = from_front(axes[i], x.rank());
    Stretch s{axis, x.dim(axis), 0,
              common     ? common
              : by_sizes ? ratio(i)
                         : pick(given, 0, i),
              by_sizes && !common};
    const auto corner = [&](int64_t k) { return cast(pick(n.input(1), 0, k), DType::Float32); };
    if (crops) s.start = corner(i), s.end = corner(std::ssize(axes) + i);
    const bool is_whole = !crops || (s.start->elements == Dims{Expr::real(0)} &&
                                     s.end->elements == Dims{Expr::real(1)});
    const bool keeps_size = by_sizes ? after.size() == before.size() && after[axis] == before[axis]
                                     : s.scale->elements == Dims{Expr::real(1)};
    if (is_whole && keeps_size) continue;
    s.to = common     ? whole(n, real(s.from) * common + 0.5)
           : by_sizes ? n.sizes_in(pick(given, 0, i))[0]
                      : scaled_size(n, s.from, s.scale);
    stretches.push_back(s);
  }
  std::ranges::stable_sort(stretches, {}, &Stretch::growth);
  return stretches;
}

/// Where in the input each entry of the result lies.
Val sample_positions(Rewrite& n, const Stretch& s) {
  const std::string mode = n.text(kCoordinates);
  // Multiplying first is exact, so a sample that lies on an entry stays on it.
  const auto shrunk = [&](Val x) {
    return s.is_ratio ? x * real(s.from) / real(s.to) : x / s.scale;
  };
  const Val count = cast(arange(s.to), DType::Float32), centred = shrunk(count + 0.5) - 0.5;
  const Val last = real(s.from) - 1, steps = real(s.to) - 1;
  if (mode == "half_pixel" || (mode == "half_pixel_symmetric" && s.is_ratio)) return centred;
  if (mode == "pytorch_half_pixel") return centred * minimum(steps, 1);
  if (mode == "half_pixel_symmetric") {
    // The middle sample lies on an entry. ONNX Runtime decides on which side in float64.
    const DType dtype = n.text("mode") == "nearest" ? DType::Float64 : DType::Float32;
    const Val offset = real(s.from) * 0.5 * (1 - real(s.to) / (s.scale * real(s.from)));
    return cast(cast(offset, dtype) + (cast(count, dtype) + 0.5) / cast(s.scale, dtype) - 0.5,
                DType::Float32);
  }
  if (mode == "asymmetric") return shrunk(count);
  if (mode == "tf_half_pixel_for_nn") return shrunk(count + 0.5);
  if (mode == "tf_crop_and_resize")
    return where(steps > 0, s.start * last + count * (s.end - s.start) * last / maximum(steps, 1),
                 (s.start + s.end) * 0.5 * last);
  need(mode == "align_corners", "`" + mode + "` has no formula");
  return count * last / maximum(steps, 1);
}

Val clamped(Val positions, const Stretch& s) {
  return maximum(minimum(positions, real(s.from) - 1), 0);
}

Val entries_at(Val x, Val positions, const Stretch& s) {
  return op("Gather", {x, cast(clamped(positions, s), DType::Int64)}, {{"axis", s.axis}});
}

/// `weights` in front of the axes that follow the stretched one.
Val lined_up(Val weights, Val x, const Stretch& s) {
  return reshape(cast(weights, x.dtype()), weights.shape() + Dims(x.rank() - s.axis - 1, 1));
}

Val nearest(Rewrite& n, Val x, const Stretch& s, Val positions) {
  const std::string mode = n.text("nearest_mode");
  const Val moved = mode == "round_prefer_floor"  ? positions - 0.5
                    : mode == "round_prefer_ceil" ? positions + 0.5
                                                  : positions;
  return entries_at(
      x, op(mode == "ceil" || mode == "round_prefer_floor" ? "Ceil" : "Floor", {moved}), s);
}

/// A sum of two or four gathers, so that no tensor is larger than the result.
Val interpolated(Rewrite& n, Val x, const Stretch& s, Val positions) {
  const bool is_cubic = n.text("mode") == "cubic";
  if (!is_cubic) positions = clamped(positions, s);
  const Val low = op("Floor", {positions}), t = positions - low;
  const Ints steps = is_cubic ? Ints{-1, 0, 1, 2} : Ints{0, 1};
  Vals weights = {1 - t, t};
  if (is_cubic) {
    const double a = n.number("cubic_coeff_a");
    const auto near = [&](Val d) { return (d * (a + 2) - (a + 3)) * d * d + 1; };
    const auto far = [&](Val d) { return (((d - 5) * d + 8) * d - 4) * a; };
    weights = {far(t + 1), near(t), near(1 - t), far(2 - t)};
  }
  if (is_cubic && n.integer("exclude_outside") != 0) {
    for (size_t i = 0; i < steps.size(); ++i)
      weights[i] = where(equal(low + steps[i], clamped(low + steps[i], s)), weights[i], 0);
    const Val total = weights[0] + weights[1] + weights[2] + weights[3];
    for (Val& weight : weights) weight = weight / total;
  }
  Val y;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Val term = entries_at(x, low + steps[i], s) * lined_up(weights[i], x, s);
    y = y ? y + term : term;
  }
  return y;
}

/// The filter widens where the input shrinks.
Val antialiased(Rewrite& n, Val x, const Stretch& s, Val positions) {
  const bool is_cubic = n.text("mode") == "cubic";
  const int radius = is_cubic ? 2 : 1;
  const Val density = minimum(s.scale, 1), centres = unsqueeze(positions, 1);
  const Dim reach = whole(n, op("Ceil", {radius / density}));
  const Val taps = op("Floor", {centres}) + cast(arange(2 * reach) - (reach - 1), DType::Float32);
  const Val distance = minimum(op("Abs", {taps - centres}) * density, radius);
  Val weights = is_cubic ? cubic_weight(distance, n.number("cubic_coeff_a")) : 1 - distance;
  if (n.integer("exclude_outside") != 0) weights = where(equal(taps, clamped(taps, s)), weights, 0);
  weights = weights / reduce("ReduceSum", weights, {1}, true);
  return reduce("ReduceSum", entries_at(x, taps, s) * lined_up(weights, x, s), {s.axis + 1}, false);
}

Val resampled(Rewrite& n, Val x, const Stretch& s) {
  Val positions = sample_positions(n, s);
  if (s.copies)
    positions = positions * (1 - s.copies) + cast(arange(s.to), DType::Float32) * s.copies;
  const auto filter = n.text("mode") == "nearest"                 ? nearest
                      : n.attribute<int64_t>("antialias", 0) != 0 ? antialiased
                                                                  : interpolated;
  return filter(n, x, s, positions);
}

/// Scales such as 1.1 leave short axes as they are. If no size changes, ONNX Runtime and PyTorch
/// copy. From 1.5 on, only an axis of one entry stays, and any sampling copies that.
void note_copying(std::vector<Stretch>& stretches) {
  const auto may_stay = [](const Stretch& s) { return !s.is_ratio && s.growth() < 1.5; };
  const auto must_change = [](const Stretch& s) { return s.start || s.growth() < 1; };
  if (std::ranges::none_of(stretches, may_stay) || std::ranges::any_of(stretches, must_change))
    return;
  Val change = real(0);
  for (const Stretch& s : stretches) change = change + op("Abs", {real(s.to) - real(s.from)});
  for (Stretch& s : stretches) s.copies = 1 - minimum(change, 1);
}

Vals resample_with(Rewrite& n, Val (*along_axis)(Rewrite&, Val, const Stretch&)) {
  const bool is_nearest = n.text("mode") == "nearest";
  if (n.node.opset < 11 || !(is_nearest || is_float(n.operand(0).dtype()))) return {};
  const Val x = n.input(0);
  Val y = is_nearest ? x : full_precision(x), is_outside;
  std::vector<Stretch> stretches = stretches_of(n);
  note_copying(stretches);
  for (const Stretch& s : stretches) {
    y = along_axis(n, y, s);
    if (!s.start) continue;
    const Val positions = along(sample_positions(n, s), s.axis, x.rank());
    const Val beyond = (positions < 0) | (positions > real(s.from) - 1);
    is_outside = is_outside ? is_outside | beyond : beyond;
  }
  return {cast(is_outside ? where(is_outside, n.number("extrapolation_value"), y) : y, x.dtype())};
}

Vals by_gathers(Rewrite& n) { return resample_with(n, resampled); }

/// The tent that one entry spreads over `factor` times as many, sampled at half pixels.
std::vector<double> tent(int64_t factor) {
  const int64_t length = 2 * factor - factor % 2;
  return mapped(iota(0, length), [&](int64_t i) {
    return 1 - std::abs(static_cast<double>(2 * i + 1 - length)) / static_cast<double>(2 * factor);
  });
}

/// Enlarging an image by whole factors needs no tensor of the result's size but the result.
Vals by_transposed_convolution(Rewrite& n) {
  constexpr double kLargestFactor = 8;
  if (!n.has_limits() || n.text("mode") != "linear" || n.text(kCoordinates) != "half_pixel")
    return {};
  const Val x = n.input(0);
  if (x.rank() != 4 || !x.dim(1).is_constant() || !is_float(x.dtype())) return {};
  Val y = full_precision(x);
  Ints factors = {1, 1}, crops = {0, 0};
  for (const Stretch& s : stretches_of(n)) {
    const double factor = s.growth();
    if (s.axis < 2 || factor < 2 || factor > kLargestFactor || factor != std::floor(factor))
      return {};
    factors[s.axis - 2] = static_cast<int64_t>(factor);
    crops[s.axis - 2] = 3 * factors[s.axis - 2] / 2;
    y = concat({slice(y, s.axis, 0, 1), y, slice(y, s.axis, -1)}, s.axis);
  }
  const std::vector<double> rows = tent(factors[0]), columns = tent(factors[1]);
  const int64_t channels = x.dim(1).integer();
  std::vector<double> weights;
  for (int64_t channel = 0; channel < channels; ++channel)
    for (const double row : rows)
      for (const double column : columns) weights.push_back(row * column);
  const Ints kernel = {std::ssize(rows), std::ssize(columns)};
  const Val filter =
      Builder::current().constant(Tensor::of(y.dtype(), Ints{channels, 1} + kernel, weights));
  y = typed("ConvTranspose", {y, filter},
            {{"group", channels},
             {"kernel_shape", kernel},
             {"strides", factors},
             {"pads", crops + crops}},
            {y.dtype(), {x.dim(0), channels, x.dim(2) * factors[0], x.dim(3) * factors[1]}});
  return {cast(y, x.dtype())};
}

/// Resampling is linear, so its matrix is what it makes of the identity.
Val times_matrix(Rewrite& n, Val x, const Stretch& s) {
  constexpr int64_t kMostEntries = 1 << 22;
  need(s.from.is_constant() && s.to.is_constant() && is_float(x.dtype()) &&
           s.from.number() * std::max(s.from.number(), s.to.number()) <= kMostEntries,
       "its sizes are open, or too large for a matrix");
  const Val identity = cast(equal(unsqueeze(arange(s.from), 1), arange(s.from)), x.dtype());
  Stretch of_columns = s;
  of_columns.axis = 1;
  return move_axis(op("MatMul", {move_axis(x, s.axis, -1), resampled(n, identity, of_columns)}), -1,
                   s.axis);
}

Vals by_matrices(Rewrite& n) { return resample_with(n, times_matrix); }

}  // namespace

void add_resampling_rules(Rules& rules) {
  rules.formula({"Resize"}, by_transposed_convolution);
  rules.formula({"Resize"}, by_gathers);
  rules.formula({"Resize"}, by_matrices);
}

}  // namespace onnxport::opset
