// x[indices] and x[indices] = values, with NumPy's rules for tensors and masks as indices.
#include "aten/counting.h"
#include "aten/movement.h"
#include "aten/table.h"

namespace onnxport {
namespace {

/// One item for each leading axis, or for several if it is a mask. An empty item is a colon.
using Subscript = std::vector<Unpromoted>;

bool is_mask(Val index) {
  return index && (index.dtype() == DType::Bool || index.dtype() == DType::UInt8);
}

void require_fit(Val mask, Val x, int64_t first_axis) {
  for (const int64_t axis : iota(0, mask.rank()))
    require(eq(mask.dim(axis), x.dim(first_axis + axis)));
}

/// The axes that a subscript indexes, and the int64 indices for each, in one shape.
struct Selection {
  Ints axes;
  Vals indices;

  Selection(Val x, const Subscript& subscript) {
    int64_t axis = 0;
    for (const Val item : subscript) {
      if (is_mask(item) && item.rank() == 0)
        throw unsupported("a mask of no axes as an index", "use `torch.where`");
      if (is_mask(item)) require_fit(item, x, axis);
      for (const Val index : is_mask(item) ? coordinates_of(item) : Vals{item}) {
        if (index) axes.push_back(axis), indices.push_back(cast(index, DType::Int64));
        ++axis;
      }
    }
    indices = broadcast_all(indices);
  }

  /// From the indices' axes followed by the untouched ones, to the result's order: the indices'
  /// axes stay in front unless they replace neighbouring axes.
  Ints result_order(Val x) const {
    const int64_t count = std::ssize(axes), own = indices[0].rank();
    const int64_t before = axes.back() - axes[0] == count - 1 ? axes[0] : 0;
    return iota(own, own + before) + iota(0, own) + iota(own + before, own + x.rank() - count);
  }
};

Val index(Val x, const Subscript& subscript) {
  const Selection chosen(x, subscript);
  if (chosen.axes.empty()) return x;
  if (chosen.axes.size() == 1) return gather(x, chosen.axes[0], chosen.indices[0]);
  const Val source = permute(x, chosen.axes + other_axes(x, chosen.axes));
  return permute(op("GatherND", {source, stack(chosen.indices, -1)}), chosen.result_order(x));
}

/// In the shape of `mask`: at its n-th true element, row n of `rows`, and elsewhere zeros.
/// One row serves for all.
Val spread_over(Val mask, Val rows) {
  const Val count = minimum(running_count(cast(flatten(mask), DType::Bool)), rows.dim(0));
  const Val blank = full(with(rows.shape(), 0, 1), 0, rows.dtype());
  return gather(concat({blank, rows}, 0), 0, reshape(count, mask.shape()));
}

/// x[:, mask] = values for a mask from `axis` on, with no need to know how much it selects.
Val put_by_mask(Val x, int64_t axis, Val mask, Val values, bool accumulate) {
  require_fit(mask, x, axis);
  const int64_t after = x.rank() - axis - mask.rank();
  if (values.rank() > after) {
    const int64_t own = values.rank() - after - 1;
    if (values.dim(own) == 1) {
      const Dims& shape = values.shape();
      values = reshape(values, part(shape, 0, own) + Dims(mask.rank(), 1) + part(shape, own + 1));
    } else {
      values = spread_over(mask, move_axis(values, own, 0));
      const int64_t used = mask.rank();
      values =
          permute(values, iota(used, used + own) + iota(0, used) + iota(used + own, values.rank()));
    }
  }
  if (accumulate) values = cast(widened(x) + widened(values), x.dtype());
  const Val flags = reshape(cast(mask, DType::Bool), mask.shape() + Dims(after, 1));
  return fitted(where(flags, values, x), x.shape());
}

Val index_put(Val x, const Subscript& subscript, Val values, bool accumulate) {
  const auto is_given = [](Val item) { return static_cast<bool>(item); };
  const auto first = std::ranges::find_if(subscript, is_given);
  if (std::ranges::count_if(subscript, is_given) == 1 && is_mask(*first))
    return put_by_mask(x, first - subscript.begin(), *first, values, accumulate);
  // ONNX Runtime's ScatterND adds from several threads at once, and loses sums.
  if (accumulate) {
    const Val positions = index(positions_in(x), subscript);
    return put_flat(x, positions, fitted(values, positions.shape()), "add");
  }
  const Selection chosen(x, subscript);
  if (chosen.axes.empty()) return fitted(values, x.shape());
  const Ints order = chosen.axes + other_axes(x, chosen.axes), result = chosen.result_order(x);
  const Val target = permute(x, order);
  const Dims written = chosen.indices[0].shape() + part(target.shape(), std::ssize(chosen.axes));
  values = fitted(values, mapped(result, [&](int64_t axis) { return written[axis]; }));
  const Val updated =
      op("ScatterND", {target, stack(chosen.indices, -1), permute(values, inverse_order(result))});
  return permute(updated, inverse_order(order));
}

Val masked_scatter(Val x, Unpromoted mask, Val source) {
  const Val flags = broadcast_all({mask, x})[0];
  return where(flags, spread_over(flags, flatten(source)), x);
}

Val masked_select(Val x, Unpromoted mask) {
  const Dims shape = broadcast(x.shape(), mask.shape());
  return index(with_rank(expand(x, shape), 1), {{with_rank(expand(mask, shape), 1)}});
}

}  // namespace

void add_index_lowerings(Table& table) {
  table.add("index.Tensor _unsafe_index.Tensor", index);
  table.add("index_put _index_put_impl _unsafe_index_put", index_put, Promote::ToResult);
  table.add("masked_scatter", masked_scatter);
  table.add("masked_select", masked_select);
}

}  // namespace onnxport
