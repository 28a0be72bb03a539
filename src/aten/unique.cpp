// Distinct elements, as the runs of a sorted tensor. ONNX's Unique would merge NaN with numbers.
#include "aten/counting.h"
#include "aten/movement.h"
#include "aten/numerics.h"
#include "aten/order.h"
#include "aten/table.h"
#include "ops/loop.h"

namespace onnxport {
namespace {

/// Whether each element along `axis` differs from the one before it. The first is not compared.
Val changes(Val x, int64_t axis) {
  return ~equal(x, gather(x, axis, maximum(arange(x.dim(axis)) - 1, 0)));
}

/// The first of each run of equal rows, the run of each row, and the length of each run.
Vals runs_of_rows(Val x) {
  const Val is_first =
      equal(arange(x.dim(0)), 0) | any(changes(widened(x), 0), iota(1, x.rank()), false);
  const Val firsts = coordinates_of(is_first)[0], run = running_count(is_first) - 1;
  return {gather(x, 0, firsts), run, tally(run, scalar(1, DType::Int64), firsts.dim(0))};
}

/// Sorts by each column in turn, from the last.
Val row_order(Val x) {
  if (x.rank() == 1) return sort(x, 0)[1];
  const Val rows = reshape(x, {x.dim(0), product(part(x.shape(), 1))});
  return repeat(rows.dim(1), {arange(x.dim(0))}, [&](Val pass, const Vals& order) {
    const Val keys = gather(gather(rows, 1, -1 - pass), 0, order[0]);
    return Vals{gather(order[0], 0, sort(keys, 0)[1])};
  })[0];
}

Vals distinct_rows(Val x) {
  const Val order = row_order(x);
  Vals found = runs_of_rows(gather(x, 0, order));
  found[1] = scatter_elements(order, 0, order, found[1], "none");
  return found;
}

using Finder = Vals (*)(Val);

Vals over_elements(Finder find, Val x, bool with_inverse, bool with_counts) {
  const Vals found = find(flatten(x));
  const Val nothing = ints({});
  return {found[0], with_inverse ? reshape(found[1], x.shape()) : nothing,
          with_counts ? found[2] : nothing};
}

/// Along an axis, PyTorch gives all three results whatever is asked for.
Vals along_axis(Finder find, Val x, int64_t axis) {
  Vals found = find(move_axis(x, axis, 0));
  found[0] = move_axis(found[0], 0, axis);
  return found;
}

Vals unique(Val x, Ignored /*sorted*/, bool with_inverse, bool with_counts) {
  return over_elements(distinct_rows, x, with_inverse, with_counts);
}

Vals unique_consecutive(Val x, bool with_inverse, bool with_counts, std::optional<int64_t> axis) {
  if (axis && (*axis != 0 || x.rank() != 1)) return along_axis(runs_of_rows, x, *axis);
  return over_elements(runs_of_rows, x, with_inverse, with_counts);
}

/// The least of the commonest values, and where it occurs last.
Vals mode(Val x, int64_t axis, bool keep) {
  if (x.rank() == 0) return {x, scalar(0, DType::Int64)};
  axis = axis_in(x, axis);
  const Vals sorted = sort(x, axis);
  const Val is_later = along(arange(x.dim(axis)) > 0, axis, x.rank());
  const Val run = running_count(changes(widened(sorted[0]), axis) & is_later, axis);
  const Val lengths = scatter_elements(full(x.shape(), 0, DType::Int64), axis, run,
                                       full(x.shape(), 1, DType::Int64), "add");
  const Val longest = op("ArgMax", {lengths}, {{"axis", axis}});
  const Val last = gather_elements(running_count(lengths, axis), axis, longest) - 1;
  return mapped(sorted, [&](Val each) {
    const Val found = gather_elements(each, axis, last);
    return keep ? found : squeeze(found, axis);
  });
}

}  // namespace

void add_unique_lowerings(Table& table) {
  table.add("_unique2", unique);
  table.add(
      "_unique", +[](Val x, Ignored sorted, bool with_inverse) {
        return part(unique(x, sorted, with_inverse, false), 0, 2);
      });
  table.add("unique_dim", +[](Val x, int64_t axis) { return along_axis(distinct_rows, x, axis); });
  table.add("unique_consecutive", unique_consecutive);
  table.add(
      "unique_dim_consecutive",
      +[](Val x, int64_t axis) { return along_axis(runs_of_rows, x, axis); });
  table.add("mode", mode);
}

}  // namespace onnxport
