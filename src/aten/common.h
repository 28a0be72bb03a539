// What the families of lowerings share: PyTorch's rules for types and axes, and small formulas.
#pragma once

#include <limits>

#include "ops/ops.h"

namespace onnxport {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// The error for a limit of ours. `what` completes "... is not supported".
Error unsupported(std::string_view what, std::string help);
/// The constant that an argument of the operator `name` has to be.
Expr pinned(Expr number, std::string_view name);

/// PyTorch's `result_type`.
DType common_type(const std::vector<Operand>& operands);
/// `dtype`, or a wider one that ONNX Runtime can compute with.
DType arithmetic_type(DType dtype);
inline Val widened(Val x) { return cast(x, arithmetic_type(x.dtype())); }
/// Half floats as float32, for formulas whose intermediate values need the range or precision.
Val full_precision(Val x);

/// `axis` counted from the front. As in PyTorch, a tensor of no axes has the axes 0 and -1.
int64_t axis_in(Val x, int64_t axis);
/// The same for each; no axes means all of them, and a tensor of no axes has none.
Ints axes_in(Val x, const Ints& axes);
/// How many binary digits `size` may have. One with no upper end is bounded by memory.
int binary_digits(Dim size);
/// `list` with another item at `position`.
Dims with(Dims list, int64_t position, Dim item);

inline Val flatten(Val x) { return reshape(x, {x.numel()}); }
/// `x` with axes of size 1 in front, up to `rank`.
Val with_rank(Val x, int64_t rank);
inline Val at_least_3d(Val x) { return x.rank() < 3 ? unsqueeze(with_rank(x, 2), -1) : x; }
/// A vector as a tensor of `rank` axes that lies along `axis`.
Val along(Val vector, int64_t axis, int64_t rank);
/// `x` with the axis `from` at `to`, and the others in their order.
Val move_axis(Val x, int64_t from, int64_t to);

inline Val is_nan(Val x) {
  return is_float(x.dtype()) ? op("IsNaN", {x}) : full(x.shape(), 0, DType::Bool);
}
inline Val maximum(const Operand& a, const Operand& b) { return elementwise("Max", {a, b}); }
inline Val minimum(const Operand& a, const Operand& b) { return elementwise("Min", {a, b}); }

}  // namespace onnxport
