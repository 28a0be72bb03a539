// Operators on consecutive groups of rows, whose ends a tensor gives.
#include "aten/counting.h"
#include "aten/movement.h"
#include "aten/order.h"
#include "aten/scatter.h"
#include "aten/table.h"

namespace onnxport {
namespace {

/// The other three results are for training, and are left out.
Vals embedding_bag(Val weight, Unpromoted indices, Unpromoted offsets, Ignored /*scale_gradient*/,
                   int64_t mode, Ignored /*sparse*/, Val factors, bool has_last_offset,
                   std::optional<Dim> padding) {
  static const std::vector<std::string> kModes = {"sum", "mean", "amax"};
  const Val chosen = cast(flatten(indices), DType::Int64);
  const Dim bags = offsets.dim(0) - (has_last_offset ? 1 : 0);
  // What is in no bag goes to a spare one at the end.
  Val bag = starts_passed(cast(offsets, DType::Int64), chosen.dim(0)) - 1;
  if (padding)
    bag = where(equal(chosen, select(lt(*padding, 0), *padding + weight.dim(0), *padding)), bags,
                bag);
  Val rows = full_precision(gather(weight, 0, chosen));
  if (factors) rows = rows * unsqueeze(full_precision(flatten(factors)), 1);
  const Val zeros = full({bags + 1, weight.dim(1)}, 0, rows.dtype());
  return {
      slice(index_reduce(zeros, 0, bag, rows, kModes.at(mode), mode == 0), 0, 0, bags), {}, {}, {}};
}

/// These take -1 for no padding.
Vals inner_embedding_bag(Val weight, Unpromoted indices, Unpromoted offsets,
                         Ignored /*scale_gradient*/, int64_t mode, Ignored /*sparse*/, Val factors,
                         bool has_last_offset, Dim padding) {
  return embedding_bag(weight, indices, offsets, {}, mode, {}, factors, has_last_offset,
                       decide(lt(padding, 0)) ? std::nullopt : std::optional(padding));
}

Val segment_reduce(Val x, const std::string& reduce, Unpromoted lengths, Ignored /*indices*/,
                   Unpromoted offsets, int64_t axis, Ignored /*unsafe*/,
                   std::optional<Expr> initial) {
  axis = axis_in(x, axis);
  Val ends = offsets ? cast(offsets, DType::Int64) : running_count(lengths, -1);
  if (!offsets) ends = concat({full(with(ends.shape(), -1, 1), 0, DType::Int64), ends}, -1);
  const Dim count = ends.dim(-1) - 1;
  const auto lined_up = [&](Val each) {
    return reshape(each, each.shape() + Dims(x.rank() - axis - 1, 1));
  };
  // The first and the last segment are spare ones, for the rows outside the offsets.
  const Val rows = expand(arange(x.dim(axis)), with(ends.shape(), -1, x.dim(axis)));
  const Val segment = expand(lined_up(insertion_points(ends, rows, true)), x.shape());
  static const std::map<std::string, std::pair<std::string, double>> kWays = {
      {"sum", {"sum", 0}},           {"mean", {"sum", 0}},           {"prod", {"prod", 1}},
      {"max", {"amax", -kInfinity}}, {"amax", {"amax", -kInfinity}}, {"min", {"amin", kInfinity}},
      {"amin", {"amin", kInfinity}}};
  const auto& [way, neutral] = kWays.at(reduce);
  const Val start =
      full(with(x.shape(), axis, count + 2), initial.value_or(Expr::real(neutral)), x.dtype());
  const Val y = slice(scatter_reduce(start, axis, segment, x, way, true), axis, 1, -1);
  if (reduce != "mean") return y;
  const Val sizes = lined_up(slice(ends, -1, 1) - slice(ends, -1, 0, -1));
  return y / cast(initial ? maximum(sizes, 1) : sizes, x.dtype());
}

/// Each group of rows times a matrix of its own, as in a mixture of experts. Rows after the last
/// group, which PyTorch leaves unset, are zeros.
Val grouped_product(Val x, Val matrices, Unpromoted ends, Val bias) {
  if (bias || matrices.rank() != 3)
    throw unsupported("`grouped_mm` with a bias or a right side of two axes",
                      "use `matmul` on each group");
  if (!ends) return op("MatMul", {x, matrices});
  const Val stops = cast(ends, DType::Int64);
  Vals parts;
  Val start = ints({0});
  for (const int64_t group : iota(0, pinned(matrices.dim(0), "grouped_mm").integer())) {
    const Val stop = slice(stops, 0, group, group + 1);
    parts.push_back(
        op("MatMul", {op("Slice", {x, start, stop, ints({0})}), pick(matrices, 0, group)}));
    start = stop;
  }
  const Dims shape = {x.dim(0), matrices.dim(2)};
  parts.push_back(op("Slice", {full(shape, 0, x.dtype()), start, ints({INT64_MAX}), ints({0})}));
  return Builder::current()
      .typed_node("Concat", parts, {{"axis", 0}}, {{x.dtype(), shape}})
      ->outputs[0];
}

}  // namespace

void add_segment_lowerings(Table& table) {
  table.add("embedding_bag embedding_bag.padding_idx", embedding_bag, Promote::Arithmetic);
  table.add("_embedding_bag _embedding_bag_forward_only", inner_embedding_bag, Promote::Arithmetic);
  table.add("segment_reduce", segment_reduce, Promote::Arithmetic);
  table.add("_grouped_mm transformers::grouped_mm_fallback", grouped_product, Promote::Arithmetic);
}

}  // namespace onnxport
