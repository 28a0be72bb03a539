// Operators that read or write chosen positions.
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

Vals slice_without_steps(Rewrite& n) {
  const auto steps = n.integers(4);
  if (steps && std::ranges::all_of(*steps, [](int64_t step) { return step == 1; }))
    n.node.inputs.resize(4);
  return {};
}

Vals slice_by_gather(Rewrite& n) {
  Val y = n.input(0);
  const Dims begins = n.integers_in(n.input(1)), ends = n.integers_in(n.input(2));
  need(!n.operand(3) || n.integers(3), "its axes are not constant");
  need(!n.operand(4) || n.integers(4), "its steps are not constant");
  const Ints axes = n.integers(3).value_or(iota(0, std::ssize(begins)));
  const Ints steps = n.integers(4).value_or(Ints(begins.size(), 1));
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = from_front(axes[i], y.rank()), step = steps.at(i);
    const Dim size = y.dim(axis);
    const auto position = [&](Dim bound, Dim low, Dim high) {
      constexpr int64_t kFar = int64_t{1} << 60;
      if (bound.is_constant() && bound.integer() >= kFar) return high;
      if (bound.is_constant() && bound.integer() <= -kFar) return low;
      return min(max(select(lt(bound, 0), bound + size, bound), low), high);
    };
    need(step != 0, "its step is 0");
    const Dim last = step > 0 ? size : size - 1, first = min(position(begins.at(i), 0, last), last);
    const Dim stop = position(ends.at(i), step > 0 ? 0 : -1, last);
    const Dim count = ceil_div(max(step > 0 ? stop - first : first - stop, 0), std::abs(step));
    y = op("Gather", {y, arange(count) * step + first}, {{"axis", axis}});
  }
  return {y};
}

/// Where each of `indices`, which stand for positions along `axis`, points in the flattened `x`.
Val element_offsets(Val x, Val indices, int64_t axis) {
  Val offsets =
      wrapped(cast(indices, DType::Int64), x.dim(axis)) * product(part(x.shape(), axis + 1));
  for (const int64_t other : iota(0, x.rank()))
    if (other != axis)
      offsets = offsets + along(arange(indices.dim(other)) * product(part(x.shape(), other + 1)),
                                other, x.rank());
  return offsets;
}

/// `x` with the axes that tuples of indices address as one, and the tuples as positions along it.
std::pair<Val, Val> addressed_rows(Val x, Val tuples, int64_t batch_axes) {
  need(tuples.dim(-1).is_constant(), "the length of its tuples of indices is not known");
  const int64_t used = batch_axes + tuples.dim(-1).integer();
  need(used > batch_axes, "its tuples of indices are empty");
  Val rows = scalar(0, DType::Int64);
  for (const int64_t axis : iota(0, used))
    rows = rows * x.dim(axis) +
           (axis < batch_axes
                ? along(arange(x.dim(axis)), axis, tuples.rank() - 1)
                : wrapped(pick(cast(tuples, DType::Int64), -1, axis - batch_axes), x.dim(axis)));
  return {reshape(x, Dims{product(part(x.shape(), 0, used))} + part(x.shape(), used)), rows};
}

Vals gather_elements(Rewrite& n) {
  const Val x = n.input(0);
  return {op("Gather", {flatten(x),
                        element_offsets(x, n.input(1), from_front(n.integer("axis"), x.rank()))})};
}

Vals gather_nd(Rewrite& n) {
  const auto [table, rows] =
      addressed_rows(n.input(0), n.input(1), n.attribute<int64_t>("batch_dims", 0));
  return {op("Gather", {table, rows})};
}

/// Writes `updates` to the `rows` of `table`, combining them as the node says.
Val scatter_rows(Rewrite& n, Val table, Val rows, Val updates) {
  static const std::map<std::string, std::string> kCombine = {
      {"add", "Add"}, {"mul", "Mul"}, {"max", "Max"}, {"min", "Min"}};
  const auto write = [](Val into, Val positions, Val values) {
    return op("ScatterElements",
              {into, expand(along(positions, 0, into.rank()), values.shape()), values});
  };
  const Dim count = rows.numel(), size = table.dim(0);
  rows = flatten(rows);
  updates = reshape(updates, with(table.shape(), 0, count));
  const std::string reduction = n.attribute<std::string>("reduction", "none");
  if (reduction == "none") return write(table, rows, updates);
  need(kCombine.contains(reduction), "the reduction `" + reduction + "` has no older form");
  // Sorting puts the updates of a row side by side, and the last of them takes in the others. The
  // rest go to spare rows. float64 holds every position.
  const Val order =
      Builder::current().node("TopK", {cast(rows, DType::Float64), sizes({count})}, {}, 2)[1];
  const Val sorted = op("Gather", {rows, order});
  const Val totals = running(n, kCombine.at(reduction), op("Gather", {updates, order}), 0, sorted);
  const Val next = op("Gather", {concat({sorted, ints({-1})}, 0), arange(count) + 1});
  const Val written =
      write(concat({table, totals}, 0), where(equal(sorted, next), arange(count) + size, sorted),
            op(kCombine.at(reduction), {op("Gather", {table, sorted}), totals}));
  return slice(written, 0, 0, size);
}

Vals scatter_elements(Rewrite& n) {
  if (n.attribute<std::string>("reduction", "none") == "none") return {};
  const Val x = n.input(0);
  const Val offsets = element_offsets(x, n.input(1), from_front(n.integer("axis"), x.rank()));
  return {reshape(scatter_rows(n, flatten(x), offsets, n.input(2)), x.shape())};
}

Vals scatter_nd(Rewrite& n) {
  const auto [table, rows] = addressed_rows(n.input(0), n.input(1), 0);
  return {reshape(scatter_rows(n, table, rows, n.input(2)), n.input(0).shape())};
}

Vals older_reductions(Rewrite& n) {
  const std::string reduction = n.text("reduction");
  const bool is_new =
      n.node.opset >= 29 ? reduction == "mean" : reduction == "max" || reduction == "min";
  need(!is_new, "the reduction `" + reduction + "` is newer");
  return {};
}

Vals tensor_scatter(Rewrite& n) {
  const Val cache = n.input(0), update = n.input(1);
  const int64_t axis = from_front(n.integer("axis"), cache.rank());
  Val positions = along(arange(update.dim(axis)), axis, cache.rank());
  if (n.operand(2)) positions = positions + along(n.input(2), 0, cache.rank());
  if (n.text("mode") == "circular") positions = elementwise("Mod", {positions, cache.dim(axis)});
  return {
      op("ScatterElements", {cache, expand(positions, update.shape()), update}, {{"axis", axis}})};
}

}  // namespace

void add_indexing_rules(Rules& rules) {
  rules.down({"Slice"}, 10, slice_without_steps);
  rules.formula({"Slice"}, slice_by_gather);
  rules.formula({"GatherElements"}, gather_elements);
  rules.formula({"GatherND"}, gather_nd);
  rules.formula({"ScatterElements"}, scatter_elements);
  rules.formula({"ScatterND"}, scatter_nd);
  for (const int since : {18, 29})
    rules.down({"ScatterElements", "ScatterND"}, since, older_reductions);
  rules.formula({"TensorScatter"}, tensor_scatter);
}

}  // namespace onnxport::opset
