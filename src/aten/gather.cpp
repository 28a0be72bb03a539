// Reading and writing along one axis, at positions that a tensor gives.
#include "aten/movement.h"
#include "aten/numerics.h"
#include "aten/scatter.h"
#include "aten/table.h"

namespace onnxport {
namespace {

Val index_select(Val x, int64_t axis, Val index) {
  return x.rank() == 0 ? x : gather(x, axis, with_rank(index, 1));
}

Val embedding(Val weight, Val indices) { return gather(weight, 0, indices); }
Val take(Val x, Val index) { return gather(flatten(x), 0, index); }

Val take_along_dim(Val x, Val index, std::optional<int64_t> axis) {
  if (!axis) return take(x, flatten(index));
  const Dims shape = broadcast(with(x.shape(), *axis, 1), with(index.shape(), *axis, 1));
  return gather_elements(expand(x, with(shape, *axis, x.dim(*axis))), *axis,
                         expand(index, with(shape, *axis, index.dim(*axis))));
}

/// `source` is one value, or at least as large as `index`.
Val scatter(Val x, int64_t axis, Val index, Val source, std::string_view reduction) {
  index = with_rank(index, 1);
  if (source.rank() == 0) source = expand(source, index.shape());
  if (index.numel() == 0) return x;
  for (const int64_t each : iota(0, index.rank())) {
    require(le(index.dim(each), source.dim(each)));
    if (source.dim(each) != index.dim(each)) source = slice(source, each, 0, index.dim(each));
  }
  return reshape(scatter_elements(with_rank(x, 1), axis_in(x, axis), index, source, reduction),
                 x.shape());
}

Val scatter_values(Val x, int64_t axis, Unpromoted index, Val source,
                   const std::optional<std::string>& reduce) {
  return scatter(x, axis, index, source, reduce == "multiply" ? "mul" : reduce.value_or("none"));
}
Val scatter_add(Val x, int64_t axis, Val index, Val source) {
  return scatter(x, axis, index, source, "add");
}

/// A vector of indices along `axis`, repeated to give one for each element of `source`.
Val for_each_element(Val index, int64_t axis, Val source) {
  if (source.rank() == 0) return index;
  return expand(along(flatten(index), axis, source.rank()), source.shape());
}

Val index_add(Val x, int64_t axis, Unpromoted index, Val source, Val alpha) {
  return scatter(x, axis, for_each_element(index, axis, source), alpha * source, "add");
}
/// `source` may be one value.
Val index_copy(Val x, int64_t axis, Unpromoted index, Val source) {
  const Val base = with_rank(x, 1);
  source = expand(source, with(base.shape(), axis, index.numel()));
  return reshape(put(base, axis, flatten(index), source), x.shape());
}

Val put_elements(Val x, Val index, Val source, bool accumulate) {
  return put_flat(x, index, source, accumulate ? "add" : "none");
}

}  // namespace

Val scatter_reduce(Val x, int64_t axis, Val index, Val source, const std::string& reduce,
                   bool include_self) {
  const auto into = [&](Val base, Val values, std::string_view reduction) {
    return scatter(base, axis, index, values, reduction);
  };
  const DType dtype = x.dtype();
  if (reduce == "amax" || reduce == "amin") {
    // Any one of the values that reach a position serves as its start.
    const Val best = into(include_self ? x : into(x, source, "none"), source, reduce.substr(1));
    if (!is_float(dtype)) return best;
    // ONNX Runtime skips NaN here, but not in a sum.
    const auto marked = [](Val each) { return where(is_nan(each), each, 0); };
    const Val marks =
        into(include_self ? marked(x) : full(x.shape(), 0, dtype), marked(source), "add");
    return where(is_nan(marks), marks, best);
  }
  const bool multiplies = reduce == "prod";
  const Val start = include_self ? x : into(x, scalar(multiplies ? 1 : 0, dtype), "none");
  const Val total = into(start, source, multiplies ? "mul" : "add");
  if (reduce != "mean") return total;
  const Val sum = widened(total), one = scalar(1, sum.dtype());
  const Val count =
      maximum(into(full(x.shape(), include_self ? 1 : 0, sum.dtype()), one, "add"), 1);
  return cast((is_float(dtype) ? sum : sum - op("Mod", {sum, count})) / count, dtype);
}

Val index_reduce(Val x, int64_t axis, Val index, Val source, const std::string& reduce,
                 bool include_self) {
  return scatter_reduce(x, axis, for_each_element(index, axis, source), source, reduce,
                        include_self);
}

void add_gather_lowerings(Table& table) {
  table.add("index_select", index_select);
  table.add("embedding", embedding);
  table.add("take", take);
  table.add("gather", gather_elements);
  table.add("take_along_dim", take_along_dim);
  // The `reduce` argument is None for the overloads that end before it.
  table.add("scatter.src scatter.value scatter.reduce scatter.value_reduce", scatter_values,
            Promote::ToResult);
  table.add("scatter_add", scatter_add);
  table.add("scatter_reduce.two", scatter_reduce);
  table.add("index_add", index_add, Promote::Arithmetic);
  table.add("index_reduce", index_reduce);
  table.add("index_copy index_fill.int_Scalar index_fill.int_Tensor", index_copy,
            Promote::ToResult);
  table.add("put", put_elements);
}

}  // namespace onnxport
