// Views that keep every element: new shapes, new orders of the axes, and broadcasts.
#include "aten/movement.h"
#include "aten/table.h"

namespace onnxport {
namespace {

/// `shape` with its -1 replaced, so that it has as many elements as `whole`.
Dims completed(Dims shape, Dims whole) {
  const auto open = std::ranges::find(shape, Dim(-1));
  if (open == shape.end()) return shape;
  *open = 1;
  for (Dim& size : whole) size = facts().simplify(size);
  Dim divisor = 1;
  for (const Dim size : shape) {
    require(ge(size, 1));
    if (const auto same = std::ranges::find(whole, facts().simplify(size)); same != whole.end()) {
      whole.erase(same);
    } else {
      divisor = divisor * size;
    }
  }
  *open = facts().simplify(floor_div(product(whole), divisor));
  return shape;
}

Val view(Val x, const Dims& shape) { return reshape(x, completed(shape, x.shape())); }
Val view_as(Val x, Val other) { return reshape(x, other.shape()); }

Val flatten_axes(Val x, int64_t first, int64_t last) {
  const int64_t begin = axis_in(x, first), end = axis_in(x, last) + 1;
  const Dims& shape = x.shape();
  return reshape(x,
                 part(shape, 0, begin) + Dims{product(part(shape, begin, end))} + part(shape, end));
}

Val unflatten(Val x, int64_t axis, const Dims& parts) {
  axis = axis_in(x, axis);
  return reshape(
      x, part(x.shape(), 0, axis) + completed(parts, {x.dim(axis)}) + part(x.shape(), axis + 1));
}

Val squeeze_axes(Val x, const Ints& axes) {
  if (axes.empty()) return x;
  Ints single = axes_in(x, axes);
  std::erase_if(single, [&](int64_t axis) { return !decide(eq(x.dim(axis), 1)); });
  return single.empty() ? x : op("Squeeze", {x, ints(single)});
}
Val squeeze_all(Val x) { return squeeze_axes(x, iota(0, x.rank())); }

Val reshape_back(Written written, Val x) { return reshape(written.value, x.shape()); }

Ints listed_order(Val x, const Ints& order) { return axes_in(x, order); }

Ints swapped_order(Val x, int64_t a, int64_t b) {
  Ints order = iota(0, x.rank());
  if (x.rank() > 0) std::swap(order[axis_in(x, a)], order[axis_in(x, b)]);
  return order;
}
Ints matrix_order(Val x) { return x.rank() < 2 ? iota(0, x.rank()) : swapped_order(x, -2, -1); }

Ints reversed_order(Val x) {
  return mapped(iota(0, x.rank()), [&](int64_t axis) { return x.rank() - 1 - axis; });
}

Ints moved_order(Val x, const Ints& sources, const Ints& destinations) {
  if (sources.empty()) return iota(0, x.rank());
  const Ints from = axes_in(x, sources), to = axes_in(x, destinations);
  Ints rest = iota(0, x.rank());
  std::erase_if(rest, [&](int64_t axis) { return contains(from, axis); });
  auto next = rest.begin();
  return mapped(iota(0, x.rank()), [&](int64_t place) {
    return contains(to, place) ? from[std::ranges::find(to, place) - to.begin()] : *next++;
  });
}

template <typename... Parameters>
void add_permutation(Table& table, std::string_view names, Ints (*order)(Val, Parameters...)) {
  table.add_view(
      names, [=](Val x, Parameters... rest) { return permute(x, order(x, rest...)); },
      [=](Written written, Val x, Parameters... rest) {
        return permute(written.value, inverse_order(order(x, rest...)));
      });
}

Val expand_to(Val x, Dims shape) {
  for (int64_t back = 1; back <= std::min<int64_t>(x.rank(), std::ssize(shape)); ++back)
    if (Dim& size = shape.end()[-back]; size == -1) size = x.dim(-back);
  return expand(x, shape);
}
Val expand_as(Val x, Val other) { return expand(x, other.shape()); }

}  // namespace

void add_view_lowerings(Table& table) {
  const auto reshaping = [&](std::string_view names, Lowering lowering) {
    table.add_view(names, std::move(lowering), reshape_back);
  };
  reshaping("view reshape _unsafe_view _reshape_alias view_copy", view);
  reshaping("view_as reshape_as", view_as);
  reshaping("flatten.using_ints", flatten_axes);
  reshaping("ravel", flatten);
  reshaping("unflatten.int", unflatten);
  reshaping("squeeze squeeze_copy", squeeze_all);
  reshaping("squeeze.dim squeeze.dims squeeze_copy.dim squeeze_copy.dims", squeeze_axes);
  reshaping("unsqueeze unsqueeze_copy", unsqueeze);
  reshaping("atleast_1d", +[](Val x) { return with_rank(x, 1); });
  reshaping("atleast_2d", +[](Val x) { return with_rank(x, 2); });
  reshaping("atleast_3d", at_least_3d);

  add_permutation(table, "permute permute_copy", listed_order);
  add_permutation(table, "transpose.int swapaxes swapdims transpose_copy.int", swapped_order);
  add_permutation(table, "t mT mH adjoint matrix_H t_copy", matrix_order);
  add_permutation(table, "numpy_T", reversed_order);
  add_permutation(table, "movedim.int movedim.intlist moveaxis.int moveaxis.intlist", moved_order);

  table.add("expand broadcast_to expand_copy", expand_to);
  table.add("expand_as", expand_as);
  table.add("broadcast_tensors", broadcast_all);
}

}  // namespace onnxport
