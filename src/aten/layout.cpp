// Operators that join, repeat and rearrange tensors into new ones.
#include "aten/movement.h"
#include "aten/table.h"

namespace onnxport {
namespace {

Val cat(Vals parts, int64_t axis) {
  // An empty vector may stand among parts of any rank.
  if (std::ranges::any_of(parts, [](Val each) { return each.rank() > 1; }))
    std::erase_if(parts, [](Val each) {
      if (each.rank() == 1) require(eq(each.dim(0), 0));
      return each.rank() == 1;
    });
  return concat(parts, parts[0].rank() == 1 ? 0 : axis);
}

Vals with_ranks(const Vals& parts, int64_t rank) {
  return mapped(parts, [&](Val each) { return with_rank(each, rank); });
}
Val vstack(const Vals& parts) { return cat(with_ranks(parts, 2), 0); }
Val hstack(const Vals& parts) { return cat(with_ranks(parts, 1), parts[0].rank() > 1 ? 1 : 0); }

Val dstack(const Vals& parts) { return cat(mapped(parts, at_least_3d), 2); }
Val column_stack(const Vals& parts) {
  const auto as_columns = [](Val x) { return x.rank() < 2 ? reshape(x, {x.numel(), 1}) : x; };
  return cat(mapped(parts, as_columns), 1);
}

Val tile(Val x, const Dims& counts) {
  x = with_rank(x, std::ssize(counts));
  const Dims all = Dims(x.rank() - counts.size(), 1) + counts;
  return all.empty() ? x : op("Tile", {x, sizes(all)});
}

Val roll(Val x, const Dims& shifts, const Ints& axes) {
  if (axes.empty()) return reshape(roll(flatten(x), shifts, {0}), x.shape());
  for (size_t i = 0; i < axes.size() && x.rank() > 0; ++i) {
    const Dim size = x.dim(axes[i]), shift = shifts.at(i);
    // A slice wraps a shift of up to one turn by itself.
    const bool near = prove(le(-size, shift) & le(shift, size));
    const Dim cut = near ? -shift : floor_mod(-shift, facts().simplify(max(size, 1)));
    x = rejoin({slice(x, axes[i], cut), slice(x, axes[i], 0, cut)}, axes[i], x);
  }
  return x;
}

Val flip(Val x, const Ints& axes) {
  if (axes.empty() || x.rank() == 0) return x;
  const Val backward = ints(Ints(axes.size(), -1));
  return op("Slice",
            {x, backward, ints(Ints(axes.size(), INT64_MIN)), ints(axes_in(x, axes)), backward});
}

Val rot90(Val x, int64_t turns, const Ints& axes) {
  for (int64_t i = 0; i < (turns & 3); ++i) x = transpose(flip(x, {axes.at(1)}), axes[0], axes[1]);
  return x;
}

Val triangle(Val x, Dim diagonal, int64_t upper) {
  return op("Trilu", {x, scalar(diagonal, DType::Int64)}, {{"upper", upper}});
}

Val diag_embed(Val x, int64_t offset, int64_t first, int64_t second) {
  const Dim length = x.dim(-1);
  const Val positions = arange(length + std::abs(offset));
  const Val on_diagonal = equal(unsqueeze(positions, 1) + offset, positions);
  const Val margin = full(with(x.shape(), -1, std::abs(offset)), 0, x.dtype());
  const Val by_column = concat(offset > 0 ? Vals{margin, x} : Vals{x, margin}, -1);
  const Val matrices = where(on_diagonal, unsqueeze(by_column, -2), 0);
  const Ints pair = axes_in(matrices, {first, second});
  return permute(matrices, inverse_order(other_axes(matrices, pair) + pair));
}

Val diag(Val x, int64_t offset) {
  return x.rank() == 1 ? diag_embed(x, offset, 0, 1) : diagonal(x, offset, 0, 1);
}

Vals meshgrid(Vals vectors, const std::optional<std::string>& indexing) {
  const bool swaps = indexing == "xy" && vectors.size() > 1;
  if (swaps) std::swap(vectors[0], vectors[1]);
  const Dims shape = mapped(vectors, &Val::numel);
  Vals grids = mapped(iota(0, std::ssize(vectors)), [&](int64_t axis) {
    return expand(along(flatten(vectors[axis]), axis, std::ssize(shape)), shape);
  });
  if (swaps) std::swap(grids[0], grids[1]);
  return grids;
}

/// Whether DepthToSpace has a kernel for `x`, with no reshape around it.
bool is_image_batch(Val x) { return x.rank() == 4 && is_float(x.dtype()); }

Val pixel_shuffle(Val x, int64_t factor) {
  if (is_image_batch(x))
    return op("DepthToSpace", {x}, {{"blocksize", factor}, {"mode", std::string("CRD")}});
  const Dims batch = part(x.shape(), 0, -3);
  const Dim channels = floor_div(x.dim(-3), factor * factor), h = x.dim(-2), w = x.dim(-1);
  const Val blocks = reshape(x, {product(batch) * channels, factor, factor, h, w});
  return reshape(permute(blocks, {0, 3, 1, 4, 2}), batch + Dims{channels, h * factor, w * factor});
}

Val pixel_unshuffle(Val x, int64_t factor) {
  require(eq(floor_mod(x.dim(-2), factor), 0) & eq(floor_mod(x.dim(-1), factor), 0));
  if (decide(eq(x.numel(), 0))) return x;  // as PyTorch does
  const Dim h = floor_div(x.dim(-2), factor), w = floor_div(x.dim(-1), factor);
  const Val blocks = reshape(x, {product(part(x.shape(), 0, -2)), h, factor, w, factor});
  return reshape(permute(blocks, {0, 2, 4, 1, 3}),
                 part(x.shape(), 0, -3) + Dims{x.dim(-3) * factor * factor, h, w});
}

Val channel_shuffle(Val x, Dim groups) {
  const Dims grouped = Dims{x.dim(0), groups, floor_div(x.dim(1), groups)} + part(x.shape(), 2);
  return reshape(transpose(reshape(x, grouped), 1, 2), x.shape());
}

Val cartesian_prod(const Vals& vectors) {
  if (vectors.size() == 1) return vectors[0];
  return stack(mapped(meshgrid(vectors, "ij"), flatten), 1);
}

}  // namespace

void add_layout_lowerings(Table& table) {
  table.add("cat concat concatenate", cat, Promote::ToResult);
  table.add("stack", stack, Promote::ToResult);
  table.add("vstack row_stack", vstack, Promote::ToResult);
  table.add("hstack", hstack, Promote::ToResult);
  table.add("repeat tile", tile);
  table.add("roll", roll);
  table.add("flip", flip);
  table.add("fliplr", +[](Val x) { return flip(x, {1}); });
  table.add("flipud", +[](Val x) { return flip(x, {0}); });
  table.add("rot90", rot90);
  table.add("tril", +[](Val x, Dim diagonal) { return triangle(x, diagonal, 0); });
  table.add("triu", +[](Val x, Dim diagonal) { return triangle(x, diagonal, 1); });
  table.add("diag_embed", diag_embed);
  table.add("meshgrid meshgrid.indexing", meshgrid);
  table.add("pixel_shuffle", pixel_shuffle);
  table.add("pixel_unshuffle", pixel_unshuffle);
  table.add("channel_shuffle native_channel_shuffle", channel_shuffle);
  table.add("diag", diag);
  table.add("dstack", dstack, Promote::ToResult);
  table.add("column_stack", column_stack, Promote::ToResult);
  table.add("diagflat", +[](Val x, int64_t offset) { return diag(flatten(x), offset); });
  table.add("cartesian_prod", cartesian_prod);
}

}  // namespace onnxport
