#include "aten/common.h"

namespace onnxport {
namespace {

int category(DType dtype) {
  if (dtype == DType::Bool) return 0;
  return is_float(dtype) ? 2 : 1;
}

/// PyTorch's `promote_types`.
DType wider(DType a, DType b) {
  if (a == b) return a;
  if (category(a) != category(b)) return category(a) > category(b) ? a : b;
  if (size_of(a) != size_of(b)) return size_of(a) > size_of(b) ? a : b;
  return is_float(a) ? DType::Float32 : DType::Int16;
}

DType default_type(Sort sort) {
  if (sort == Sort::Bool) return DType::Bool;
  return sort == Sort::Real ? DType::Float32 : DType::Int64;
}

}  // namespace

Error unsupported(std::string_view what, std::string help) {
  return Error("unsupported-operator", "{} is not supported", what).help(std::move(help));
}

Expr pinned(Expr number, std::string_view name) {
  if (number.is_constant()) return number;
  return Builder::current().pin(number, fmt::format("as a fixed argument of `{}`", name));
}

DType common_type(const std::vector<Operand>& operands) {
  // Tensors with axes outrank those without, and those numbers, unless the category is higher.
  std::pair<int, int> best = {-1, 0};
  DType common = DType::Bool;
  for (const Operand& operand : operands) {
    const Val tensor = operand.tensor();
    const DType dtype = tensor ? tensor.dtype() : default_type(operand.number().sort());
    const std::pair<int, int> standing = {category(dtype), tensor ? 1 + (tensor.rank() > 0) : 0};
    if (standing >= best) common = standing == best ? wider(common, dtype) : dtype;
    best = std::max(best, standing);
  }
  return common;
}

DType arithmetic_type(DType dtype) {
  if (dtype == DType::BFloat16) return DType::Float32;
  return !is_float(dtype) && size_of(dtype) < 4 ? DType::Int32 : dtype;
}

Val full_precision(Val x) {
  return is_float(x.dtype()) && size_of(x.dtype()) < 4 ? cast(x, DType::Float32) : x;
}

int64_t axis_in(Val x, int64_t axis) {
  const int64_t rank = std::max<int64_t>(x.rank(), 1);
  if (axis < -rank || axis >= rank)
    throw Error("bad-lowering", "there is no axis {} at rank {}", axis, x.rank());
  return axis < 0 ? axis + rank : axis;
}

Ints axes_in(Val x, const Ints& axes) {
  if (axes.empty() || x.rank() == 0) return iota(0, x.rank());
  return mapped(axes, [&](int64_t axis) { return axis_in(x, axis); });
}

int binary_digits(Dim size) {
  constexpr int kBeyondMemory = 40;
  int digits = 0;
  while (digits < kBeyondMemory && !prove(lt(size, int64_t{1} << digits))) ++digits;
  return digits;
}

Dims with(Dims list, int64_t position, Dim item) {
  list.at(position < 0 ? position + std::ssize(list) : position) = item;
  return list;
}

Val with_rank(Val x, int64_t rank) {
  return x.rank() >= rank ? x : op("Unsqueeze", {x, ints(iota(0, rank - x.rank()))});
}

Val along(Val vector, int64_t axis, int64_t rank) {
  Ints others = iota(0, rank);
  std::erase(others, axis < 0 ? axis + rank : axis);
  return others.empty() ? vector : op("Unsqueeze", {vector, ints(others)});
}

Val move_axis(Val x, int64_t from, int64_t to) {
  if (x.rank() < 2) return x;
  Ints order = iota(0, x.rank());
  std::erase(order, axis_in(x, from));
  order.insert(order.begin() + axis_in(x, to), axis_in(x, from));
  return permute(x, order);
}

}  // namespace onnxport
