#include "aten/movement.h"

namespace onnxport {

Ints other_axes(Val x, const Ints& axes) {
  Ints others = iota(0, x.rank());
  std::erase_if(others, [&](int64_t axis) { return contains(axes, axis); });
  return others;
}

Ints inverse_order(const Ints& order) {
  Ints inverse(order.size());
  for (const int64_t place : iota(0, std::ssize(order))) inverse.at(order[place]) = place;
  return inverse;
}

Vals broadcast_all(const Vals& tensors) {
  Dims shape;
  for (const Val each : tensors) shape = broadcast(shape, each.shape());
  return mapped(tensors, [&](Val each) { return expand(each, shape); });
}

Val fitted(Val values, const Dims& shape) {
  while (values.rank() > std::ssize(shape)) values = squeeze(values, 0);
  return expand(values, shape);
}

Val stack(const Vals& parts, int64_t axis) {
  return concat(mapped(parts, [&](Val each) { return unsqueeze(each, axis); }), axis);
}

Val rejoin(Vals parts, int64_t axis, Val whole) {
  std::erase_if(parts, [&](Val each) { return facts().equal(each.dim(axis), 0); });
  if (parts.empty()) return whole;
  const Val joined = concat(parts, axis);
  if (parts.size() == 1 || joined.shape() == whole.shape()) return joined;
  const Attributes attributes = {{"axis", axis_in(whole, axis)}};
  return Builder::current().typed_node("Concat", parts, attributes, {whole->type})->outputs[0];
}

Val gather(Val x, int64_t axis, Val indices) {
  return op("Gather", {x, indices}, {{"axis", axis_in(x, axis)}});
}

Val gather_elements(Val x, int64_t axis, Val index) {
  if (index.numel() == 0) return full(index.shape(), 0, x.dtype());  // its type may be any
  const Val taken =
      op("GatherElements", {with_rank(x, 1), with_rank(index, 1)}, {{"axis", axis_in(x, axis)}});
  return reshape(taken, index.shape());
}

Val diagonal(Val x, Dim offset, int64_t first, int64_t second) {
  const Ints pair = axes_in(x, {first, second});
  const Dim rows = x.dim(first), columns = x.dim(second);
  const Dim top = max(-offset, 0), left = max(offset, 0);
  const Dim length = facts().simplify(max(min(rows - top, columns - left), 0));
  const Val matrices = permute(x, other_axes(x, pair) + pair);
  const Val flat = reshape(matrices, part(matrices.shape(), 0, -2) + Dims{rows * columns});
  return gather(flat, -1, arange(length) * (columns + 1) + (top * columns + left));
}

Val put(Val x, int64_t axis, Val indices, Val values) {
  const Val rows = unsqueeze(cast(indices, DType::Int64), 1);
  return move_axis(op("ScatterND", {move_axis(x, axis, 0), rows, move_axis(values, axis, 0)}), 0,
                   axis);
}

Val scatter_elements(Val x, int64_t axis, Val indices, Val values, std::string_view reduction) {
  Attributes attributes = {{"axis", axis_in(x, axis)}};
  if (reduction == "none") return op("ScatterElements", {x, indices, values}, attributes);
  attributes["reduction"] = std::string(reduction);
  const auto wide = [](Val each) { return widened(full_precision(each)); };
  return cast(op("ScatterElements", {wide(x), indices, wide(values)}, attributes), x.dtype());
}

Val positions_in(Val x) { return reshape(arange(x.numel()), x.shape()); }

Val put_flat(Val x, Val positions, Val values, std::string_view reduction) {
  return reshape(scatter_elements(flatten(x), 0, flatten(positions), flatten(values), reduction),
                 x.shape());
}

Val scan(Val x, int64_t axis, const std::function<Val(Val, Val)>& combine) {
  if (x.rank() == 0) return x;
  const Dim size = x.dim(axis);
  const Val positions = arange(size);
  for (const int64_t digit : iota(0, binary_digits(size - 1))) {
    const int64_t reach = int64_t{1} << digit;
    const Val earlier = gather(x, axis, maximum(positions - reach, 0));
    x = where(along(positions >= reach, axis, x.rank()), combine(earlier, x), x);
  }
  return x;
}

}  // namespace onnxport
