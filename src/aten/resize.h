// Resampling of the axes after batch and channels.
#pragma once

#include "aten/common.h"

namespace onnxport {

/// What happens to one axis.
struct Stretch {
  Dim from, to;
  /// The factor, if PyTorch places the samples by it and not by the ratio of the sizes.
  std::optional<Expr> scale;

  bool has_scale() const { return scale.has_value(); }
  bool takes_size_from_scale() const { return scale && to == floor(from * *scale); }
  /// The distance between samples, in entries of the input.
  Expr step() const { return scale ? true_div(1, *scale) : true_div(from, to); }
};
using Stretches = std::vector<Stretch>;

/// `to / from`, if that is the same short binary fraction at every size.
std::optional<double> fixed_ratio(const Stretch& stretch);
/// A Resize that places its samples by the ratios of the sizes.
Val resize_to_sizes(Val x, const Stretches& stretches, Attributes attributes);
/// A Resize by `scales`, which the caller knows to give the sizes that are wanted.
Val resize_by_scales(Val x, const Stretches& stretches, const std::vector<Expr>& scales,
                     Attributes attributes);

/// `centered` is PyTorch's "nearest-exact".
Val resize_nearest(Val x, const Stretches& stretches, bool centered);

enum class Filter : uint8_t { Linear, Cubic, Lanczos };
Val resize_filtered(Val x, Stretches stretches, Filter filter, bool align_corners, bool antialias);
/// OpenCV's INTER_AREA.
Val resize_by_area(Val x, const Stretches& stretches);

/// The weights of entries at `offsets` from a sample, for cubic interpolation.
Val cubic_weights(Val offsets, double slope = -0.75);

}  // namespace onnxport
