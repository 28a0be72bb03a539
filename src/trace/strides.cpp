#include "trace/strides.h"

#include "ops/ops.h"

namespace onnxport {
namespace {

/// The stride of an axis with one element means nothing, here as in PyTorch.
struct Strided {
  Dims shape, strides;
};

enum class ViewKind : uint8_t {
  Reshape,
  Permute,
  Part,
  Slice,
  Select,
  Expand,
  Diagonal,
  Unfold,
  Other
};

std::string_view stem_of(const Call& call) {
  const std::string_view name = std::string_view(call.op).substr(call.op.rfind(':') + 1);
  return name.substr(0, name.find('.'));
}

ViewKind kind_of(const Call& view) {
  static const auto kinds = [] {
    std::unordered_map<std::string_view, ViewKind> all;
    const auto add = [&](ViewKind kind, std::initializer_list<std::string_view> stems) {
      for (const std::string_view stem : stems) all.emplace(stem, kind);
    };
    add(ViewKind::Reshape, {"atleast_1d", "atleast_2d", "atleast_3d", "flatten", "ravel", "reshape",
                            "reshape_as", "squeeze", "unflatten", "unsqueeze", "view", "view_as"});
    add(ViewKind::Permute, {"adjoint", "mH", "mT", "matrix_H", "moveaxis", "movedim", "numpy_T",
                            "permute", "swapaxes", "swapdims", "t", "transpose"});
    add(ViewKind::Part, {"alias", "chunk", "contiguous", "detach", "dsplit", "hsplit", "narrow",
                         "split", "split_with_sizes", "tensor_split", "to", "type_as", "vsplit"});
    add(ViewKind::Slice, {"slice"});
    add(ViewKind::Select, {"select", "unbind"});
    add(ViewKind::Expand, {"broadcast_to", "expand", "expand_as"});
    add(ViewKind::Diagonal, {"diagonal"});
    add(ViewKind::Unfold, {"unfold"});
    return all;
  }();
  const auto found = kinds.find(stem_of(view));
  return found == kinds.end() ? ViewKind::Other : found->second;
}

Dim choose(Cond cond, Dim if_true, Dim if_false) {
  return facts().simplify(select(cond, if_true, if_false));
}

/// For each axis, the number of elements behind it: the strides of a contiguous tensor.
Dims inner_counts(const Dims& shape) {
  return mapped(iota(0, std::ssize(shape)), [&](int64_t i) { return product(part(shape, i + 1)); });
}

Cond is_contiguous(const Strided& x) {
  const Dims wanted = inner_counts(x.shape);
  Cond all = Expr::boolean(true);
  for (size_t i = 0; i < wanted.size(); ++i)
    all = all & (le(x.shape[i], 1) | eq(x.strides[i], wanted[i]));
  return all;
}

/// Wherever an axis does not continue the one inside it, an axis of `shape` must begin too.
Cond can_view_as(const Strided& x, const Dims& shape) {
  const Dims counts = inner_counts(x.shape), starts = inner_counts(shape);
  Cond all = Expr::boolean(true);
  Dim continued = 1;
  for (size_t i = counts.size(); i-- > 0;) {
    const Cond begins = any_of(mapped(starts, [&](Dim start) { return eq(start, counts[i]); }));
    all = all & (le(x.shape[i], 1) | eq(x.strides[i], continued) | begins);
    continued = choose(le(x.shape[i], 1), continued, x.shape[i] * x.strides[i]);
  }
  return all;
}

/// Right where `can_view_as` holds.
Dims strides_as(const Strided& x, const Dims& shape) {
  if (shape == x.shape) return x.strides;
  const Dims counts = inner_counts(x.shape), starts = inner_counts(shape);
  if (x.strides == counts) return starts;
  Dims strides(shape.size());
  Dim continued = 1;
  for (size_t j = shape.size(); j-- > 0;) {
    strides[j] = continued;
    for (size_t i = 0; i < counts.size(); ++i)
      strides[j] = choose(gt(x.shape[i], 1) & eq(counts[i], starts[j]), x.strides[i], strides[j]);
    continued = strides[j] * shape[j];
  }
  return strides;
}

/// The lowering knows the order, and shows it on a tensor whose sizes number its axes.
Ints order_of(Call permutation, int64_t rank) {
  const Ints numbers = iota(2, rank + 2);
  permutation.dtype = DType::Float32;
  permutation.args[0].value = Val(
      Builder::current().model().add_value({permutation.dtype, {numbers.begin(), numbers.end()}}));
  return mapped(lower(permutation).at(0).shape(), [](Dim size) { return size.integer() - 2; });
}

Dims strides_through(const Call& view, const Strided& x, const Dims& shape) {
  const int64_t rank = std::ssize(x.shape);
  const auto number = [&](size_t i) { return *view.args.at(i).get<Expr>(); };
  const auto axis = [&](size_t i) { return (facts().point().integer(number(i)) + rank) % rank; };
  const auto without = [](const Dims& all, int64_t i) {
    return part(all, 0, i) + part(all, i + 1);
  };
  if (rank == 0) return Dims(shape.size(), 0);
  Dims strides = x.strides;
  switch (kind_of(view)) {
    case ViewKind::Reshape: return strides_as(x, shape);
    case ViewKind::Permute:
      return mapped(order_of(view, rank), [&](int64_t i) { return strides[i]; });
    case ViewKind::Slice: strides[axis(1)] = strides[axis(1)] * number(4); return strides;
    case ViewKind::Select: return without(strides, axis(1));
    case ViewKind::Expand:
      for (int64_t i = 0; i < rank; ++i) strides[i] = choose(eq(x.shape[i], 1), 0, strides[i]);
      return Dims(shape.size() - rank, 0) + strides;
    case ViewKind::Diagonal:
      return without(without(strides, std::max(axis(2), axis(3))), std::min(axis(2), axis(3))) +
             Dims{strides[axis(2)] + strides[axis(3)]};
    case ViewKind::Unfold:
      strides[axis(1)] = strides[axis(1)] * number(3);
      return strides + Dims{x.strides[axis(1)]};
    default: return strides;
  }
}

/// A whole storage has no gaps, and keeps the order of axes that PyTorch gave it.
Dims strides_of_whole(const Place& place, const Dims& shape) {
  Ints order = iota(0, std::ssize(shape));
  if (place.layout != Layout::RowMajor)
    std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return place.strides[i]; });
  const Dims counts = inner_counts(mapped(order, [&](int64_t i) { return shape[i]; }));
  Dims strides(shape.size());
  for (size_t i = 0; i < order.size(); ++i) strides[order[i]] = counts[i];
  return strides;
}

Cond shares_memory(const Call& call, const Strided& source, const Dims& shape) {
  return gives_contiguous(call) ? is_contiguous(source) : can_view_as(source, shape);
}

Strided strided(Place& place) {
  const bool is_whole = !place.bytes && !place.parent && !place.source;
  const Dims& shape = is_whole ? place.storage->contents.shape() : place.shape;
  if (place.bytes) return {shape, {place.strides.begin(), place.strides.end()}};
  if (place.parent) return {shape, strides_through(place.view, strided(*place.parent), shape)};
  if (is_whole) return {shape, strides_of_whole(place, shape)};
  Dims strides = inner_counts(shape);
  if (gives_contiguous(place.view)) return {shape, strides};
  const Strided source = strided(*place.source);
  const Cond shared = can_view_as(source, shape);
  const Dims viewed = strides_as(source, shape);
  for (size_t i = 0; i < shape.size(); ++i) strides[i] = choose(shared, viewed[i], strides[i]);
  return {shape, strides};
}

}  // namespace

Layout layout_through(const Call& view, Layout parent) {
  switch (kind_of(view)) {
    case ViewKind::Other: return Layout::Unknown;
    case ViewKind::Permute:
    case ViewKind::Diagonal: return std::max(parent, Layout::Permuted);
    case ViewKind::Unfold: return std::max(parent, Layout::Varying);
    default: return parent;
  }
}

bool gives_contiguous(const Call& call) {
  const auto is_other_format = [](const Arg& arg) {
    const std::string* format = arg.get<std::string>();
    return format != nullptr && *format != "torch.contiguous_format";
  };
  return stem_of(call) == "ravel" ||
         (stem_of(call) == "contiguous" && std::ranges::none_of(call.args, is_other_format));
}

bool has_known_sharing(const Call& call, Layout source) {
  return source != Layout::Unknown && (stem_of(call) != "contiguous" || gives_contiguous(call));
}

Layout layout_of_view_or_copy(const Call& call, Layout source) {
  if (gives_contiguous(call)) return Layout::RowMajor;
  if (!has_known_sharing(call, source)) return Layout::Unknown;
  return source == Layout::RowMajor ? source : Layout::Varying;
}

Cond shares_memory(Place& place) {
  return shares_memory(place.view, strided(*place.source), place.shape);
}

bool is_plainly_contiguous(const Place& place) {
  if (place.layout != Layout::RowMajor) return false;
  if (place.source) return gives_contiguous(place.view) || is_plainly_contiguous(*place.source);
  if (place.bytes || !place.parent) return true;
  return (kind_of(place.view) == ViewKind::Reshape || stem_of(place.view) == "detach") &&
         is_plainly_contiguous(*place.parent);
}

Cond is_contiguous(Place& place) { return is_contiguous(strided(place)); }

}  // namespace onnxport
