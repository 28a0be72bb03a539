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

void Rules::formula(const Ops& ops, Rule rule) {
  for (const std::string_view name : ops) formulas_.emplace(name, rule);
}

std::vector<Rule> Rules::formulas(std::string_view op) const {
  std::vector<Rule> found;
  for (const std::string_view name : {op, std::string_view("*")})
    for (auto [entry, end] = formulas_.equal_range(name); entry != end; ++entry)
      found.push_back(entry->second);
  return found;
}

#define FAMILY(name) void add_##name##_rules(Rules& rules);
#include "opset/families.inc"
#undef FAMILY

const Rules& rules() {
  static const Rules all = [] {
    Rules table;
#define FAMILY(name) add_##name##_rules(table);
#include "opset/families.inc"
#undef FAMILY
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
  const Dim size = x.dim(axis);
  const Val position = arange(size);
  const auto widened_by = [&](Val total, Val span) {
    Val joins = position >= span;
    const Val earlier = maximum(position - span, 0);
    if (keys) joins = joins & equal(op("Gather", {keys, earlier}), keys);
    const Val more = op(combine, {op("Gather", {total, earlier}, {{"axis", axis}}), total});
    return where(along(joins, axis, x.rank()), more, total);
  };
  if (!size.is_constant() && n.may_loop())
    return n.loop(INT64_MAX, {x, scalar(1, DType::Int64)}, [&](Val, const Vals& state) -> Vals {
      return {state[1] * 2 < size, widened_by(state[0], state[1]), state[1] * 2};
    })[0];
  // Runtimes without loops count elements in 32 bits.
  for (int64_t span = 1; span < (size.is_constant() ? size.integer() : INT32_MAX); span *= 2)
    x = widened_by(x, scalar(span, DType::Int64));
  return x;
}

}  // namespace onnxport::opset
