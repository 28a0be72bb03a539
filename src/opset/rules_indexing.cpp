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

const std::map<std::string, std::string> kCombine = {
    {"add", "Add"}, {"mul", "Mul"}, {"max", "Max"}, {"min", "Min"}};

/// A scatter, as a vector of positions in `table` and a row of `updates` for each.
struct Scatter {
  Val table, rows, updates;
  std::string reduction;
};

/// Each way gives the new table, or nothing.
template <Val (*way)(Rewrite&, const Scatter&)>
Vals scatter(Rewrite& n) {
  const Val x = n.input(0);
  const auto [table, rows] =
      n.node.op == "ScatterND"
          ? addressed_rows(x, n.input(1), 0)
          : std::pair(flatten(x),
                      element_offsets(x, n.input(1), from_front(n.integer("axis"), x.rank())));
  const std::string reduction = n.attribute<std::string>("reduction", "none");
  need(reduction == "none" || kCombine.contains(reduction),
       "the reduction `" + reduction + "` has no older form");
  const Val updates = reshape(n.input(2), with(table.shape(), 0, rows.numel()));
  const Val y = way(n, {table, flatten(rows), updates, reduction});
  return y ? Vals{reshape(y, x.shape())} : Vals{};
}

Val write(Val into, Val positions, Val values, Attributes attributes = {}) {
  return op("ScatterElements",
            {into, expand(along(positions, 0, into.rank()), values.shape()), values},
            std::move(attributes));
}

Val by_elements(Rewrite& n, const Scatter& s) {
  if (n.node.op != "ScatterND") return {};
  return write(s.table, s.rows, s.updates,
               s.reduction == "none" ? Attributes{} : Attributes{{"reduction", s.reduction}});
}

/// Sorting puts the updates of a row side by side, and the last of them takes in the others. The
/// rest go to spare rows.
Val by_sorting(Rewrite& n, const Scatter& s) {
  if (s.reduction == "none") return {};
  const Dim count = s.rows.numel(), size = s.table.dim(0);
  const std::string& combine = kCombine.at(s.reduction);
  const DType holds_rows =
      size.is_constant() && size.integer() <= 1 << 24 ? DType::Float32 : DType::Float64;
  const Val order =
      Builder::current().node("TopK", {cast(s.rows, holds_rows), sizes({count})}, {}, 2)[1];
  const Val sorted = op("Gather", {s.rows, order});
  const Val totals = running(n, combine, op("Gather", {s.updates, order}), 0, sorted);
  const Val next = op("Gather", {concat({sorted, ints({-1})}, 0), arange(count) + 1});
  const Val written =
      write(concat({s.table, totals}, 0), where(equal(sorted, next), arange(count) + size, sorted),
            op(combine, {op("Gather", {s.table, sorted}), totals}));
  return slice(written, 0, 0, size);
}

/// One update in each pass.
Val by_loop(Rewrite& n, const Scatter& s) {
  if (s.reduction == "none" || !n.may_loop()) return {};
  return n.loop(s.rows.numel(), {s.table}, [&](Val pass, const Vals& state) -> Vals {
    const Val row = op("Gather", {s.rows, unsqueeze(pass, 0)});
    const Val next = op(kCombine.at(s.reduction), {op("Gather", {state[0], row}),
                                                   op("Gather", {s.updates, unsqueeze(pass, 0)})});
    return {scalar(1, DType::Bool), write(state[0], row, next)};
  })[0];
}

/// Holds every row against every update, which needs no scatter but much memory.
Val by_matching(Rewrite& n, const Scatter& s) {
  constexpr int64_t kMostPairs = 1 << 26;
  const Dim count = s.rows.numel(), size = s.table.dim(0);
  const Dim pairs = count * (s.reduction == "none" ? size : s.table.numel());
  if (!n.has_limits()) return {};
  need(pairs.is_constant() && pairs.integer() <= kMostPairs && count.integer() < 1 << 24,
       "its sizes are open, or too large to match each position with each update");
  const Val matches = equal(unsqueeze(arange(size), 1), s.rows);
  if (s.reduction == "none") {
    const Val numbered = cast(matches, DType::Float32) * cast(arange(count) + 1, DType::Float32);
    const Val last = cast(reduce("ReduceMax", numbered, {1}, false), DType::Int64);
    return op("Gather",
              {concat({s.table, s.updates}, 0), where(last > 0, last + (size - 1), arange(size))});
  }
  const Val flags = reshape(matches, Dims{size, count} + Dims(s.table.rank() - 1, 1));
  const bool is_sum = s.reduction == "add", is_product = s.reduction == "mul";
  const Operand neutral = is_sum ? Operand(0) : is_product ? Operand(1) : unsqueeze(s.table, 1);
  const std::string& combine = kCombine.at(s.reduction);
  const std::string total = is_sum ? "ReduceSum" : is_product ? "ReduceProd" : "Reduce" + combine;
  return op(combine, {s.table, reduce(total, where(flags, s.updates, neutral), {1}, false)});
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
  for (const Rule way :
       {scatter<by_elements>, scatter<by_sorting>, scatter<by_loop>, scatter<by_matching>})
    rules.formula({"ScatterElements", "ScatterND"}, way);
  for (const int since : {18, 29})
    rules.down({"ScatterElements", "ScatterND"}, since, older_reductions);
  rules.formula({"TensorScatter"}, tensor_scatter);
}

}  // namespace onnxport::opset
