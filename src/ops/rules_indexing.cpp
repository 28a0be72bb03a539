// Shape rules of operators that read or write chosen positions.
#include "ops/inference.h"
#include "ops/shape_fault.h"

namespace onnxport {
namespace {

/// A bound at least this far out means the end of the axis, whatever its size.
constexpr int64_t kFar = int64_t{1} << 62;

bool is_far_after(Dim bound) { return bound.is_constant() && bound.integer() >= kFar; }
bool is_far_before(Dim bound) { return bound.is_constant() && bound.integer() <= -kFar; }

/// A bound that may count from the back, as a position from `low` to `high`.
Dim position(Dim bound, Dim size, Dim low, Dim high) {
  if (is_far_after(bound)) return high;
  if (is_far_before(bound)) return low;
  if (prove(ge(bound, 0))) return smaller(bound, high);
  if (prove(lt(bound, 0))) return larger(bound + size, low);
  return select(lt(bound, 0), larger(bound + size, low), smaller(bound, high));
}

Cut cut(int64_t axis, Dim size, Dim begin, Dim end, Dim step) {
  if (prove(gt(step, 0))) {
    const Dim first = position(begin, size, 0, size), stop = position(end, size, 0, size);
    // A start past the end gives nothing either way, so the count can do without its clamp.
    const Dim from = !is_far_after(begin) && prove(ge(begin, 0)) ? begin : first;
    const Dim span = larger(stop - from, 0);
    return {axis, first, step, is_far_after(step) ? smaller(span, 1) : ceil_div(span, step)};
  }
  expect(prove(lt(step, 0)), "the sign of a step is unknown");
  expect(!is_far_after(end) && end != INT32_MAX,
         "runtimes disagree on a backward slice that ends after the axis");
  const Dim first = smaller(position(begin, size, 0, size - 1), size - 1);
  return {axis, first, step, ceil_div(larger(first - position(end, size, -1, size - 1), 0), -step)};
}

Types slice(const Request& r) {
  TensorType type = r.input(0)->type;
  const auto is_known = [](Val input) { return !input || input->elements; };
  if (std::ranges::all_of(part(r.inputs, 1), is_known)) {
    for (const Cut& each : cuts_of(r)) type.shape[each.axis] = each.count;
  } else {
    for (const int64_t axis : axes_of(r, 3)) type.shape[axis] = open_size();
  }
  return {type};
}

void expect_indices(Val indices) {
  expect(indices.dtype() == DType::Int64 || indices.dtype() == DType::Int32,
         "indices must be int32 or int64");
}

void require_in_range(const Dims& indices, Dim size) {
  int64_t least_size = 0;
  for (const Dim index : indices) {
    if (index.is_constant()) {
      least_size = std::max(least_size, (index.integer() < 0 ? -index : index + 1).integer());
    } else {
      require(le(-size, index) & lt(index, size));
    }
  }
  require(ge(size, least_size));
}

Types gather(const Request& r) {
  const Val x = r.input(0), indices = r.input(1);
  const int64_t axis = axis_of(r, 0);
  expect_indices(indices);
  if (const auto& known = indices->elements) require_in_range(*known, x.dim(axis));
  return {{x.dtype(), part(x.shape(), 0, axis) + indices.shape() + part(x.shape(), axis + 1)}};
}

Types gather_elements(const Request& r) {
  expect_indices(r.input(1));
  expect_fit(r.input(0).rank() == r.input(1).rank(), "the indices must have the input's rank");
  return {{r.input(0).dtype(), r.input(1).shape()}};
}

/// What tuples of indices along the last axis of `indices` address in `x`.
Dims addressed_shape(Val x, Val indices, int64_t batch_axes) {
  expect(indices.dtype() == DType::Int64, "indices must be int64");
  expect(indices.rank() > 0 && indices.dim(-1).is_constant(),
         "tuples of indices need a fixed length");
  expect_fit(batch_axes >= 0 && batch_axes < indices.rank(),
             "`batch_dims` does not fit the indices");
  const int64_t used = batch_axes + indices.dim(-1).integer();
  expect_fit(used <= x.rank(), "there are more indices than axes");
  return part(indices.shape(), 0, -1) + part(x.shape(), used);
}

Types gather_nd(const Request& r) {
  return {{r.input(0).dtype(),
           addressed_shape(r.input(0), r.input(1), r.attribute<int64_t>("batch_dims", 0))}};
}

Types scatter(const Request& r) {
  const Val x = r.input(0), updates = r.input(2);
  expect(updates.dtype() == x.dtype(), "the updates' element type differs");
  unify(updates.shape(),
        r.op == "ScatterND" ? addressed_shape(x, r.input(1), 0) : gather_elements(r)[0].shape);
  return {x->type};
}

}  // namespace

std::vector<Cut> cuts_of(const Request& slice) {
  const Dims &begins = elements_of(slice.input(1)), &ends = elements_of(slice.input(2));
  const Dims steps = slice.input(4) ? elements_of(slice.input(4)) : Dims(begins.size(), 1);
  const Ints axes = axes_of(slice, 3);
  expect_fit(std::set(axes.begin(), axes.end()).size() == axes.size(), "an axis is listed twice");
  return mapped(iota(0, std::ssize(begins)), [&](int64_t i) {
    return cut(axes.at(i), slice.input(0).dim(axes.at(i)), begins[i], ends.at(i), steps.at(i));
  });
}

void add_indexing_rules(ShapeRules& rules) {
  rules.add({"Slice"}, slice);
  rules.add({"Gather"}, gather);
  rules.add({"GatherElements"}, gather_elements);
  rules.add({"GatherND"}, gather_nd);
  rules.add({"ScatterElements", "ScatterND"}, scatter);
}

}  // namespace onnxport
