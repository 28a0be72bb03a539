// Formulas that several families need, with PyTorch's results at NaN, infinity and near zero.
#pragma once

#include "aten/common.h"

namespace onnxport {

/// The value of a constant of one element.
std::optional<double> known_number(Val x);

Val is_infinite(Val x);
/// True for negative numbers and for -0.
Val has_sign_bit(Val x);
/// Rounded towards zero.
Val truncated(Val x);
Val log_one_plus(Val x);
Val log_add_exp(Val a, Val b);
Val interpolated(Val start, Val end, Val weight);

// No axes means no reduction.
Val any(Val flags, const Ints& axes, bool keep_axes);
/// The largest or the smallest element; NaN if there is one.
Val extreme(Val x, const Ints& axes, bool keep_axes, bool largest);

}  // namespace onnxport
