// torchvision's operators on boxes and regions. A region is a batch index and two corners.
#include <cmath>

#include "aten/movement.h"
#include "aten/numerics.h"
#include "aten/table.h"
#include "aten/window.h"

namespace onnxport {
namespace {

Val nms(Val boxes, Val scores, double threshold) {
  if (boxes.dtype() == DType::Float64 || threshold < 0)
    throw unsupported("`nms` in float64 or with a negative threshold",
                      "pass float32 boxes and scores, and a threshold from 0 to 1");
  // An overlap exceeds the threshold exactly when it exceeds the float32 below it.
  auto limit = static_cast<float>(std::min(threshold, 1.0));
  if (limit > threshold) limit = std::nextafter(limit, 0.0F);
  // ONNX would turn an inverted box around, where torchvision takes it to be empty.
  const Val low = slice(boxes, 1, 0, 2),
            corners = concat({low, maximum(low, slice(boxes, 1, 2))}, 1);
  const Val kept =
      op("NonMaxSuppression",
         {with_rank(full_precision(corners), 3),
          with_rank(full_precision(where(is_nan(scores), kInfinity, scores)), 3),
          sizes({boxes.dim(0)}), with_rank(scalar(Expr::real(limit), DType::Float32), 1)});
  return pick(kept, 1, 2);
}

Val images_of(Val regions) { return cast(pick(regions, 1, 0), DType::Int64); }

Val roi_align(Val x, Val regions, Expr scale, int64_t height, int64_t width, int64_t samples,
              bool aligned) {
  // An attribute cannot vary, but the operator only multiplies the corners by this one.
  const bool is_fixed = scale.is_constant();
  const Val corners = slice(regions, 1, 1);
  return op("RoiAlign",
            {x, is_fixed ? corners : corners * scalar(scale, x.dtype()), images_of(regions)},
            {{"coordinate_transformation_mode", aligned ? "half_pixel" : "output_half_pixel"},
             {"output_height", height},
             {"output_width", width},
             {"sampling_ratio", std::max<int64_t>(samples, 0)},
             {"spatial_scale", is_fixed ? scale.number() : 1.0}});
}

/// The positions of the maxima are for training, and are left out.
Vals roi_pool(Val x, Val regions, double scale, int64_t height, int64_t width) {
  // ONNX Runtime fails if there is no region.
  const Val spare = concat({regions, full({1, 5}, 0, x.dtype())}, 0);
  const Val y = op("MaxRoiPool", {x, spare},
                   {{"pooled_shape", Ints{height, width}}, {"spatial_scale", scale}});
  return {slice(y, 0, 0, regions.dim(0)), {}};
}

// In the position-sensitive forms, each cell of the result reads a channel of its own.

Vals ps_roi_align(Val x, Val regions, double scale, int64_t height, int64_t width,
                  int64_t samples) {
  const Dim cells = height * width, count = regions.dim(0), channels = floor_div(x.dim(1), cells);
  const Val all = roi_align(x, regions, Expr::real(scale), height, width, samples, true);
  Val y = diagonal(reshape(all, {count, channels, cells, cells}), 0, 2, 3);
  if (samples <= 0) {
    // The mean of no samples.
    const Val extent = (slice(regions, 1, 3) - slice(regions, 1, 1, 3)) * scale;
    const Val taken = op("Ceil", {extent / cast(ints({width, height}), x.dtype())});
    y = where(unsqueeze(any(equal(taken, 0), {1}, true), 2), kNaN, y);
  }
  return {reshape(y, {count, channels, height, width}), {}};
}

/// Along one axis of `size`, the positions that each cell covers: [regions, cells, size].
Val covered(Val from, Val to, int64_t cells, Dim size) {
  const auto rounded = [](Val x) {
    return reshape(truncated(x + op("Sign", {x}) * 0.5), {x.dim(0), 1, 1});
  };
  const Val start = rounded(from), step = maximum(rounded(to) - start, 1) / cells;
  const Val cell = cast(unsqueeze(arange(cells), 1), from.dtype());
  const Val position = cast(arange(size), from.dtype());
  return (position >= start + op("Floor", {cell * step})) &
         (position < minimum(start + op("Ceil", {(cell + 1) * step}), size - 1));
}

Vals ps_roi_pool(Val x, Val regions, double scale, int64_t height, int64_t width) {
  const Dim count = regions.dim(0), channels = floor_div(x.dim(1), height * width);
  const auto corner = [&](int64_t i) { return pick(regions, 1, i) * scale; };
  const Val inside =
      reshape(covered(corner(2), corner(4), height, x.dim(2)), {count, 1, height, 1, x.dim(2), 1}) &
      reshape(covered(corner(1), corner(3), width, x.dim(3)), {count, 1, 1, width, 1, x.dim(3)});
  const Val planes = reshape(gather(x, 0, images_of(regions)),
                             {count, channels, height, width, x.dim(2), x.dim(3)});
  const auto total = [](Val each) { return reduce("ReduceSum", each, {4, 5}, false); };
  return {total(where(inside, planes, 0)) / maximum(total(cast(inside, x.dtype())), 1), {}};
}

Val deform_conv(Val x, Val weight, Val offsets, Val mask, Val bias, int64_t stride_h,
                int64_t stride_w, int64_t pad_h, int64_t pad_w, int64_t dilation_h,
                int64_t dilation_w, int64_t groups, int64_t offset_groups, bool use_mask) {
  Attributes attributes = attributes_of(windows_of(2, part(weight.shape(), 2), {stride_h, stride_w},
                                                   {pad_h, pad_w}, {dilation_h, dilation_w}));
  attributes["group"] = groups;
  attributes["offset_group"] = offset_groups;
  const Vals inputs = {x, weight, offsets, bias};
  return op("DeformConv", use_mask ? inputs + Vals{mask} : inputs, attributes);
}

}  // namespace

void add_detection_lowerings(Table& table) {
  table.add("torchvision::nms", nms);
  table.add("torchvision::roi_align", roi_align, Promote::Arithmetic);
  table.add("torchvision::roi_pool", roi_pool, Promote::Arithmetic);
  table.add("torchvision::ps_roi_align", ps_roi_align, Promote::Arithmetic);
  table.add("torchvision::ps_roi_pool", ps_roi_pool, Promote::Arithmetic);
  table.add("torchvision::deform_conv2d", deform_conv, Promote::Arithmetic);
}

}  // namespace onnxport
