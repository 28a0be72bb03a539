// Views of a part of a tensor, and the operators that replace such a part.
#include "aten/movement.h"
#include "aten/table.h"
#include "ops/open.h"

namespace onnxport {
namespace {

using Bound = std::optional<Dim>;

Dim from_front(Dim position, Dim size) {
  return facts().simplify(select(lt(position, 0), position + size, position));
}

/// `x` with `piece` in place of as many positions from `begin`, which is not negative.
Val splice(Val x, int64_t axis, Dim begin, Val piece) {
  return rejoin({slice(x, axis, 0, begin), piece, slice(x, axis, begin + piece.dim(axis))}, axis,
                x);
}

Val slice_view(Val x, int64_t axis, Bound begin, Bound end, Dim step) {
  return slice(x, axis, begin.value_or(0), end.value_or(INT64_MAX), step);
}

Val slice_scatter(Val x, Val piece, int64_t axis, Bound begin, Bound end, Dim step) {
  if (step == 1) return splice(x, axis, slice(x, axis, 0, begin.value_or(0)).dim(axis), piece);
  return put(x, axis, slice_view(arange(x.dim(axis)), 0, begin, end, step), piece);
}

Val select_scatter(Val x, Val piece, int64_t axis, Dim index) {
  return splice(x, axis, from_front(index, x.dim(axis)), unsqueeze(piece, axis));
}

Val narrow(Val x, int64_t axis, Dim start, Dim length) {
  const Dim begin = from_front(start, x.dim(axis));
  require(ge(begin, 0) & ge(length, 0) & le(begin + length, x.dim(axis)));
  return slice(x, axis, begin, begin + length);
}

Val write_slice(Written written, Val x, int64_t axis, Bound begin, Bound end, Dim step) {
  return slice_scatter(x, written.value, axis, begin, end, step);
}
Val write_select(Written written, Val x, int64_t axis, Dim index) {
  return select_scatter(x, written.value, axis, index);
}
Val write_narrow(Written written, Val x, int64_t axis, Dim start) {
  return splice(x, axis, from_front(start, x.dim(axis)), written.value);
}
Val write_unbound(Written written, Val x, int64_t axis) {
  return select_scatter(x, written.value, axis, written.index);
}

int64_t list_length(Dim count) {
  return Builder::current().pin(count, "as the length of a list of tensors").integer();
}

Vals unbind(Val x, int64_t axis) {
  return mapped(iota(0, list_length(x.dim(axis))), [&](int64_t i) { return pick(x, axis, i); });
}

/// `count` lengths that add up to `whole`: all but the last are `each`.
Dims with_rest(Dim whole, Dim each, int64_t count) {
  return Dims(count - 1, each) + Dims{whole - each * (count - 1)};
}

Dims listed_lengths(Dim /*whole*/, Dims lengths) { return lengths; }

Dims equal_lengths(Dim whole, Dim each) {
  const Dim count = max(ceil_div(whole, max(each, 1)), 1);
  // Products are easier to reason about than a quotient of two sizes.
  const int64_t now = facts().point().integer(count);
  const bool always = prove(lt(each * (now - 1), whole) & le(whole, each * now));
  return with_rest(whole, each, always ? now : list_length(count));
}

Dims chunk_lengths(Dim whole, int64_t count) {
  const Dim each = ceil_div(whole, count);
  while (count > 1 && !decide(lt(each * (count - 1), whole) | eq(whole, 0))) --count;
  return with_rest(whole, each, count);
}

Dims section_lengths(Dim whole, int64_t count) {
  return mapped(iota(0, count), [&](int64_t i) { return ceil_div(whole - i, count); });
}

Dim total(const Dims& lengths) { return std::accumulate(lengths.begin(), lengths.end(), Dim(0)); }

Vals split(Val x, int64_t axis, const Dims& lengths) {
  if (lengths.size() > 1 && !x->elements)
    return Builder::current().node("Split", {x, sizes(lengths)}, {{"axis", axis_in(x, axis)}},
                                   lengths.size());
  // Slices keep known elements known.
  require(eq(total(lengths), x.dim(axis)));
  return mapped(iota(0, std::ssize(lengths)),
                [&](int64_t i) { return narrow(x, axis, total(part(lengths, 0, i)), lengths[i]); });
}

template <typename How>
void add_split(Table& table, std::string_view names, Dims (*lengths)(Dim, How)) {
  table.add_view(
      names,
      [=](Val x, How how, int64_t axis) { return split(x, axis, lengths(x.dim(axis), how)); },
      [=](Written written, Val x, How how, int64_t axis) {
        const Dims before = part(lengths(x.dim(axis), how), 0, static_cast<int64_t>(written.index));
        return splice(x, axis, total(before), written.value);
      });
}

Vals split_at(Val x, const Dims& cuts, int64_t axis) {
  const Dims ends = Dims{0} + cuts + Dims{INT64_MAX};
  return mapped(iota(1, std::ssize(ends)),
                [&](int64_t i) { return slice(x, axis, ends[i - 1], ends[i]); });
}

Vals split_by_tensor(Val x, Val how, int64_t axis) {
  if (how.rank() == 0)
    return split(x, axis, section_lengths(x.dim(axis), list_length(number_in(how))));
  const auto cut = [&](int64_t i) { return number_in(pick(how, 0, i)); };
  return split_at(x, mapped(iota(0, list_length(how.dim(0))), cut), axis);
}

/// `hsplit` and its kin, which name no axis. A vector is split along the one that it has.
template <int64_t kAxis>
Vals split_along(Val x, const Arg& how) {
  const int64_t axis = std::min(kAxis, x.rank() - 1);
  if (const auto* cuts = how.get<std::vector<Arg>>())
    return split_at(x, mapped(*cuts, [](const Arg& cut) { return *cut.get<Expr>(); }), axis);
  const int64_t count = list_length(*how.get<Expr>());
  require(eq(floor_mod(x.dim(axis), count), 0));
  return split(x, axis, section_lengths(x.dim(axis), count));
}

Val unfold(Val x, int64_t axis, Dim size, Dim step) {
  if (x.rank() == 0) return slice(unsqueeze(x, 0), 0, 0, size);
  axis = axis_in(x, axis);
  require(le(size, x.dim(axis)) & ge(step, 1));
  const Val starts = arange(floor_div(x.dim(axis) - size, step) + 1) * step;
  return move_axis(gather(x, axis, unsqueeze(starts, 1) + arange(size)), axis + 1, -1);
}

Val diagonal_scatter(Val x, Val piece, Dim offset, int64_t first, int64_t second) {
  return put_flat(x, diagonal(positions_in(x), offset, first, second), piece);
}

/// With `wrap`, the diagonal of a tall matrix starts again after each square and one more row.
Val fill_diagonal(Val x, const Operand& value, bool wrap) {
  const auto position = [&](int64_t axis) { return along(arange(x.dim(axis)), axis, x.rank()); };
  Val row = position(0), chosen = scalar(1, DType::Bool);
  if (wrap && x.rank() == 2) row = op("Mod", {row, scalar(x.dim(1) + 1, DType::Int64)});
  for (const int64_t axis : iota(1, x.rank())) chosen = chosen & equal(row, position(axis));
  return where(chosen, value.as(x.dtype()), x);
}

}  // namespace

void add_slice_lowerings(Table& table) {
  table.add_view("slice.Tensor slice_copy.Tensor", slice_view, write_slice);
  table.add_view("select.int select_copy.int", pick, write_select);
  table.add_view("narrow narrow.Tensor narrow_copy", narrow, write_narrow);
  table.add_view("unbind.int unbind_copy.int", unbind, write_unbound);
  add_split(table, "split.Tensor unsafe_split.Tensor split_copy.Tensor", equal_lengths);
  add_split(table, "split.sizes split_with_sizes unsafe_split_with_sizes split_with_sizes_copy",
            listed_lengths);
  add_split(table, "chunk unsafe_chunk", chunk_lengths);
  add_split(table, "tensor_split.sections", section_lengths);
  table.add("tensor_split.indices", split_at);
  table.add("tensor_split.tensor_indices_or_sections", split_by_tensor);
  table.add("vsplit.int vsplit.array", split_along<0>);
  table.add("hsplit.int hsplit.array", split_along<1>);
  table.add("dsplit.int dsplit.array", split_along<2>);
  table.add("unfold unfold_copy", unfold);
  table.add("diagonal diagonal_copy linalg_diagonal", diagonal);

  table.add("slice_scatter", slice_scatter, Promote::ToResult);
  table.add("select_scatter", select_scatter, Promote::ToResult);
  table.add("diagonal_scatter", diagonal_scatter, Promote::ToResult);
  table.add("fill_diagonal_", fill_diagonal);
}

}  // namespace onnxport
