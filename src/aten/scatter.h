// Scattering with PyTorch's reductions.
#pragma once

#include "aten/common.h"

namespace onnxport {

/// Combines each slice of `source` along `axis` into the one of `x` that the vector `index` names.
/// `reduce` is "sum", "prod", "mean", "amax" or "amin".
Val index_reduce(Val x, int64_t axis, Val index, Val source, const std::string& reduce,
                 bool include_self);
/// The same with an index for each element.
Val scatter_reduce(Val x, int64_t axis, Val index, Val source, const std::string& reduce,
                   bool include_self);

}  // namespace onnxport
