// How a kernel slides over the last axes of a tensor.
#pragma once

#include "aten/common.h"

namespace onnxport {

/// The sliding along one axis.
struct Window {
  Dim kernel = 1, stride = 1, dilation = 1;
  Dim before = 0, after = 0;  // the padding

  Dim span() const { return dilation * (kernel - 1) + 1; }
  /// The number of places on an axis of `size`. Requires that there is one.
  Dim count(Dim size) const;
  /// The positions that each place reads, counted from the padding's start: [count, kernel].
  Val positions(Dim size) const;
};
using Windows = std::vector<Window>;

/// From PyTorch's lists, in which one number may stand for all `rank` axes.
Windows windows_of(int64_t rank, const Dims& kernel, const Dims& stride, const Dims& padding,
                   const Dims& dilation);
/// Whether all that ONNX wants as attributes is constant. A pool's kernel is checked apart.
bool is_fixed(const Windows& windows);
/// The attributes of a convolution or pool, for windows that are fixed.
Attributes attributes_of(const Windows& windows);

/// `x` with the windows' padding as zeros.
Val padded(Val x, const Windows& windows);
Windows unpadded(Windows windows);

}  // namespace onnxport
