#include "opset/rules.h"

namespace onnxport::opset {

void Rules::add(const Ops& ops, int key, Rule rule) {
  for (const std::string_view name : ops)
    if (!rules_.emplace(std::pair(name, key), rule).second)
      throw Error("bad-lowering", "{} has two rules for one change", name);
}

Rule Rules::find(std::string_view op, int key) const {
  const auto found = rules_.find({op, key});
  return found == rules_.end() ? nullptr : found->second;
}

const Rules& rules() {
  static const Rules all = [] {
    Rules table;
    for (const auto add :
         {add_attention_rules, add_axis_rules, add_elementwise_rules, add_indexing_rules,
          add_integer_rules, add_layout_rules, add_network_rules, add_norm_rules,
          add_quantize_rules, add_reduction_rules, add_resize_rules, add_sampling_rules,
          add_sequence_model_rules, add_signal_rules})
      add(table);
    return table;
  }();
  return all;
}

int64_t from_front(int64_t axis, int64_t rank) {
  need(axis >= -rank && axis < rank, fmt::format("there is no axis {} at rank {}", axis, rank));
  return axis < 0 ? axis + rank : axis;
}

Dims axes_in(Rewrite& n, Val axes, int64_t rank) { return n.sizes_in(wrapped(axes, rank)); }

Val wrapped(Val indices, Dim size) {
  if (indices->constant) {
    Ints numbers = indices->constant->integers();
    if (std::ranges::all_of(numbers, [](int64_t i) { return i >= 0; })) return indices;
    if (size.is_constant()) {
      for (int64_t& i : numbers) i += i < 0 ? size.integer() : 0;
      return Builder::current().constant(
          Tensor::of(indices.dtype(), indices->constant->shape(), numbers));
    }
  }
  return indices + cast(cast(indices, DType::Float32) < 0, indices.dtype()) * size;
}

Val reversed(Val x, int64_t axis) {
  return typed("Slice", {x, ints({-1}), ints({INT64_MIN}), ints({axis}), ints({-1})}, {}, x->type);
}

Val padded(Val x, const Dims& pads, Operand value) {
  return op("Pad", {x, sizes(pads), value.as(x.dtype())});
}

Val split_heads(Val x, int64_t heads) {
  need(heads > 0, "it has no heads");
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, floor_div(x.dim(2), heads)}), 1, 2);
}

Val join_heads(Val x) {
  return reshape(transpose(x, 1, 2), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Val repeat_heads(Val x, Dim heads) {
  if (x.dim(1) == heads) return x;
  const Val apart = unsqueeze(x, 2);
  return reshape(expand(apart, with(apart.shape(), 2, floor_div(heads, x.dim(1)))),
                 with(x.shape(), 1, heads));
}

Val cubic_weight(Val t, double slope) {
  return where(t < 1, (t * (slope + 2) - (slope + 3)) * t * t + 1,
               (((t - 5) * t + 8) * t - 4) * slope);
}

/// Each pass doubles the span that an element has taken in.
Val running(Rewrite& n, const std::string& combine, Val x, int64_t axis, Val keys) {
  const Val position = arange(x.dim(axis));
  return n.loop(INT64_MAX, {x, scalar(1, DType::Int64)}, [&](Val, const Vals& state) -> Vals {
    const Val total = state[0], span = state[1];
    Val joins = position >= span;
    const Val earlier = where(joins, position - span, 0);
    if (keys) joins = joins & equal(op("Gather", {keys, earlier}), keys);
    const Val more = op(combine, {op("Gather", {total, earlier}, {{"axis", axis}}), total});
    return {span * 2 < x.dim(axis), where(along(joins, axis, x.rank()), more, total), span * 2};
  })[0];
}

}  // namespace onnxport::opset
