// PyTorch's ways to ask for resampling, and sampling on a grid.
#include "aten/resize.h"

#include "aten/network.h"
#include "aten/table.h"

namespace onnxport {
namespace {

using Scale = std::optional<Expr>;

Dims resized_shape(Val x, const Stretches& stretches) {
  return part(x.shape(), 0, 2) + mapped(stretches, &Stretch::to);
}

bool is_ratio_of_sizes(const Stretch& s) {
  const auto ratio = fixed_ratio(s);
  return ratio && eq(s.scale.value(), Expr::real(*ratio)).is_true();
}

/// Axes with no size take it from their scale.
Stretches stretches_of(Val x, const Dims& size, const std::vector<Scale>& scales) {
  const int64_t rank = x.rank() - 2;
  return mapped(iota(0, rank), [&](int64_t i) {
    Stretch s = {.from = x.dim(i + 2), .scale = scales.empty() ? Scale() : scales.at(i)};
    s.to = size.empty() ? floor(s.from * s.scale.value()) : per_axis(size, rank)[i];
    require(ge(s.from, 1) & ge(s.to, 1));
    if (s.scale && (prove(le(*s.scale, 0)) || is_ratio_of_sizes(s))) s.scale.reset();
    return s;
  });
}

Val resample(Val x, const Stretches& stretches, const std::string& mode, bool align_corners,
             bool antialias) {
  if (mode == "nearest" || mode == "nearest-exact")
    return resize_nearest(x, stretches, mode == "nearest-exact");
  if (!is_float(x.dtype()))
    throw unsupported(fmt::format("{} interpolation of {}", mode, name_of(x.dtype())),
                      "convert the tensor to float32 first");
  if (mode == "area")
    return cast(adaptive_average(widened(x), mapped(stretches, &Stretch::to)), x.dtype());
  if (mode == "inter-area") return cast(resize_by_area(full_precision(x), stretches), x.dtype());
  if (!mode.ends_with("linear") && mode != "bicubic" && mode != "lanczos")
    throw unsupported(fmt::format("interpolation in the mode `{}`", mode), "use another mode");
  const Filter filter = mode == "bicubic"   ? Filter::Cubic
                        : mode == "lanczos" ? Filter::Lanczos
                                            : Filter::Linear;
  return cast(resize_filtered(full_precision(x), stretches, filter, align_corners, antialias),
              x.dtype());
}

Val interpolate(Val x, const Dims& size, const std::vector<Scale>& scales, const std::string& mode,
                std::optional<bool> align_corners, std::optional<bool> recompute_scales,
                bool antialias) {
  Stretches stretches = stretches_of(x, size, scales);
  if (recompute_scales.value_or(false))
    for (Stretch& s : stretches) s.scale.reset();
  return resample(x, stretches, mode, align_corners.value_or(false), antialias);
}

/// Adds the overload that has a scale for each axis, and the one that has a list of them.
void add_nearest(Table& table, const std::string& name, const std::string& mode) {
  table.add(name, [mode](Val x, const Dims& size, Scale a, Scale b, Scale c) {
    return resample(x, stretches_of(x, size, {a, b, c}), mode, false, false);
  });
  table.add(name + ".vec", [mode](Val x, const Dims& size, const std::vector<Scale>& scales) {
    return resample(x, stretches_of(x, size, scales), mode, false, false);
  });
}

void add_filtered(Table& table, const std::string& name, const std::string& mode) {
  const bool antialias = name.ends_with("_aa");
  table.add(name, [=](Val x, const Dims& size, bool align_corners, Scale a, Scale b, Scale c) {
    return resample(x, stretches_of(x, size, {a, b, c}), mode, align_corners, antialias);
  });
  table.add(name + ".vec",
            [=](Val x, const Dims& size, bool align_corners, const std::vector<Scale>& scales) {
              return resample(x, stretches_of(x, size, scales), mode, align_corners, antialias);
            });
}

/// A whole position brought inside an axis of `size`, by PyTorch's "border" or "reflection".
Val brought_inside(Val position, Dim size, bool reflects, bool align_corners) {
  if (reflects) {
    const Dim period = max(2 * size - (align_corners ? 2 : 0), 1);
    position = op("Mod", {position, scalar(period, DType::Int64)});
    position = minimum(position, (period - (align_corners ? 0 : 1)) - position);
  }
  return minimum(maximum(position, 0), size - 1);
}

/// GridSample is cubic for images only. Each point of a volume reads 4 x 4 x 4 entries.
Val sample_volume_cubically(Val x, Val grid, int64_t padding, bool align_corners) {
  const Dim batch = x.dim(0), channels = x.dim(1), points = product(part(grid.shape(), 1, -1));
  Val place = scalar(0, DType::Int64), weights = scalar(1, x.dtype());
  for (const int64_t axis : {2, 3, 4}) {
    const Dim size = x.dim(axis);
    const Val given = reshape(pick(grid, -1, 4 - axis), {batch, points, 1, 1, 1}) + 1;
    const Val center = align_corners ? given * 0.5 * (size - 1) : (given * size - 1) * 0.5;
    const Val taps = op("Floor", {center}) + along(cast(arange(4) - 1, x.dtype()), axis, 5);
    const Val whole = cast(taps, DType::Int64),
              inside = brought_inside(whole, size, padding == 2, align_corners);
    weights = weights * cubic_weights(taps - center);
    if (padding == 0) weights = where(equal(whole, inside), weights, 0);
    place = place * size + inside;
  }
  const Val all = expand(reshape(place, {batch, 1, points * 64}), {batch, channels, points * 64});
  const Val entries =
      op("GatherElements", {reshape(x, {batch, channels, product(part(x.shape(), 2))}), all},
         {{"axis", 2}});
  const Val terms =
      reshape(entries, {batch, channels, points, 64}) * reshape(weights, {batch, 1, points, 64});
  return reshape(reduce("ReduceSum", terms, {3}, false),
                 Dims{batch, channels} + part(grid.shape(), 1, -1));
}

Val grid_sample(Val x, Val grid, int64_t mode, int64_t padding, bool align_corners) {
  static const std::vector<std::string> kModes = {"linear", "nearest", "cubic"};
  static const std::vector<std::string> kPaddings = {"zeros", "border", "reflection"};
  if (kModes.at(mode) == "cubic" && x.rank() != 4)
    return sample_volume_cubically(full_precision(x), full_precision(grid), padding, align_corners);
  return op("GridSample", {x, grid},
            {{"mode", kModes.at(mode)},
             {"padding_mode", kPaddings.at(padding)},
             {"align_corners", align_corners ? 1 : 0}});
}

/// Sums each axis's part of the map. ONNX's AffineGrid is rare, and differs on axes of size 1.
Val affine_grid(Val theta, const Dims& size, bool align_corners) {
  const int64_t rank = std::ssize(size) - 2;
  const auto column = [&](int64_t i) {
    return reshape(pick(theta, 2, i), Dims{theta.dim(0)} + Dims(rank, 1) + Dims{rank});
  };
  Val grid = column(rank);
  for (const int64_t axis : iota(0, rank)) {
    const Dim count = size[axis + 2];
    const Val offsets = cast(arange(count) * 2 - (count - 1), theta.dtype());
    const Val coordinates = offsets / (align_corners ? max(count - 1, 1) : count);
    grid = grid + along(coordinates, axis + 1, rank + 2) * column(rank - 1 - axis);
  }
  return grid;
}

}  // namespace

std::optional<double> fixed_ratio(const Stretch& stretch) {
  constexpr int64_t kDenominator = 64;
  const Expr here =
      facts().point().value(floor_div(kDenominator * stretch.to, max(stretch.from, 1)));
  if (!prove(eq(kDenominator * stretch.to, here * stretch.from))) return std::nullopt;
  return here.number() / kDenominator;
}

Val resize_to_sizes(Val x, const Stretches& stretches, Attributes attributes) {
  const Dims shape = resized_shape(x, stretches);
  if (facts().equal(x.shape(), shape)) return x;
  std::vector<Expr> scales;
  for (const Stretch& s : stretches) {
    const auto ratio = fixed_ratio(s);
    if (!ratio) return op("Resize", {x, {}, {}, sizes(shape)}, std::move(attributes));
    scales.push_back(Expr::real(*ratio));
  }
  return resize_by_scales(x, stretches, scales, std::move(attributes));
}

Val resize_by_scales(Val x, const Stretches& stretches, const std::vector<Expr>& scales,
                     Attributes attributes) {
  Builder& builder = Builder::current();
  const Vals inputs = {x, {}, builder.sizes(DType::Float32, {x.rank()}, Dims(2, 1) + scales)};
  const Dims shape = resized_shape(x, stretches);
  return builder.typed_node("Resize", inputs, std::move(attributes), {{x.dtype(), shape}})
      ->outputs[0];
}

void add_resize_lowerings(Table& table) {
  table.add("onnxport::interpolate", interpolate);
  for (const int rank : {1, 2, 3}) {
    add_nearest(table, fmt::format("upsample_nearest{}d", rank), "nearest");
    add_nearest(table, fmt::format("_upsample_nearest_exact{}d", rank), "nearest-exact");
  }
  for (const char* name : {"upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d",
                           "_upsample_bilinear2d_aa"})
    add_filtered(table, name, "linear");
  for (const char* name : {"upsample_bicubic2d", "_upsample_bicubic2d_aa"})
    add_filtered(table, name, "bicubic");
  add_filtered(table, "_upsample_lanczos2d_aa", "lanczos");
  add_nearest(table, "_upsample_inter_area2d", "inter-area");
  table.add("grid_sampler grid_sampler_2d grid_sampler_3d", grid_sample, Promote::Arithmetic);
  table.add("affine_grid_generator", affine_grid, Promote::Arithmetic);
}

}  // namespace onnxport
