// The same operators on fewer axes. Simplifying then merges the Reshapes between them, and the
// tensors of high rank are gone.
#include "ops/inference.h"
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

/// [before, the axis, after]
Val around(Val x, int64_t axis) {
  return reshape(
      x, {product(part(x.shape(), 0, axis)), x.dim(axis), product(part(x.shape(), axis + 1))});
}

/// Applies `change` to the middle of three axes, where it may give another size.
template <typename Change>
Val along_axis(Val x, int64_t axis, const Change& change) {
  const Val y = change(around(x, axis));
  return reshape(y, with(x.shape(), axis, y.dim(1)));
}

/// Each step brings one run of axes to its place: [done, skipped, run, rest].
Vals transposed(Rewrite& n) {
  const Val x = n.input(0);
  const Dims result = op("Transpose", {x}, n.node.attributes).shape();
  Ints wanted =
      n.attribute("perm", mapped(iota(0, x.rank()), [&](int64_t i) { return x.rank() - 1 - i; }));
  Ints present = iota(0, x.rank());
  for (Ints* axes : {&wanted, &present})
    std::erase_if(*axes, [&](int64_t axis) { return x.dim(axis) == 1; });
  Val y = x;
  for (auto place = present.begin(); place != present.end();) {
    const auto next = wanted.begin() + (place - present.begin());
    const auto first = std::find(place, present.end(), *next);
    const auto last = std::mismatch(first, present.end(), next, wanted.end()).first;
    const auto size = [&](auto from, auto to) {
      return product(mapped(Ints(from, to), [&](int64_t axis) { return x.dim(axis); }));
    };
    if (first != place)
      y = permute(reshape(y, {size(present.begin(), place), size(place, first), size(first, last),
                              size(last, present.end())}),
                  {0, 2, 1, 3});
    place = std::rotate(place, first, last);
  }
  return {reshape(y, result)};
}

Val expanded(Val x, const Dims& shape) {
  x = with_rank(x, std::ssize(shape));
  for (const int64_t axis : iota(0, x.rank()))
    if (x.dim(axis) != shape[axis])
      x = along_axis(x, axis, [&](Val y) { return expand(y, with(y.shape(), 1, shape[axis])); });
  return x;
}

Vals expand_by_axes(Rewrite& n) {
  return {expanded(n.input(0), op("Expand", {n.input(0), n.input(1)}).shape())};
}

/// Neighbouring axes along which the same inputs are broadcast become one. If more than four
/// remain, the inputs are expanded.
Vals each_element(Rewrite& n) {
  Vals inputs = mapped(iota(0, std::ssize(n.node.inputs)), [&](int64_t i) { return n.input(i); });
  Dims shape;
  for (const Val x : inputs)
    if (x) shape = broadcast(shape, x.shape());
  std::vector<Dims> merged(inputs.size());
  std::vector<bool> last_pattern;
  for (const int64_t axis : iota(-std::ssize(shape), 0)) {
    if (shape.end()[axis] == 1) continue;
    const Dims sizes =
        mapped(inputs, [&](Val x) { return x && -axis <= x.rank() ? x.dim(axis) : Dim(1); });
    const auto pattern = mapped(sizes, [](Dim size) { return size == 1; });
    for (size_t i = 0; i < inputs.size(); ++i) {
      need(sizes[i] == 1 || sizes[i] == shape.end()[axis], "how its inputs broadcast is not known");
      if (pattern != last_pattern) merged[i].emplace_back(1);
      merged[i].back() = merged[i].back() * sizes[i];
    }
    last_pattern = pattern;
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    if (Val& x = inputs[i]; x && x.rank() > 0)
      x = merged[i].size() > 4 && x.numel() != 1 ? flatten(expanded(x, shape))
          : x.numel() == 1                       ? reshape(x, {1})
                                                 : reshape(x, merged[i]);
  return {reshape(op(n.node.op, inputs, n.node.attributes), shape)};
}

Vals reduced(Rewrite& n) {
  const Val x = n.input(0);
  need(!n.operand(1) || n.integers(1), "its axes are not constant");
  Ints axes = mapped(n.integers(1).value_or(Ints{}),
                     [&](int64_t axis) { return from_front(axis, x.rank()); });
  if (axes.empty() && n.integer("noop_with_empty_axes") != 0) return {};
  if (axes.empty()) axes = iota(0, x.rank());
  const bool is_whole =
      n.node.op != "ReduceL2" && n.node.op != "ReduceLogSumExp" && n.node.op != "ReduceMean";
  if (axes.size() > 1 && !is_float(x.dtype()) && !is_whole) return {};  // each step would truncate
  Val y = x;
  for (const int64_t axis : axes)
    y = along_axis(y, axis, [&](Val z) { return reduce(n.node.op, z, {1}, true); });
  return {reshape(y, reduce(n.node.op, x, axes, n.integer("keepdims") != 0).shape())};
}

Attributes on_middle_axis(const Rewrite& n) {
  Attributes attributes = n.node.attributes;
  attributes["axis"] = int64_t{1};
  return attributes;
}

/// For operators that read only their first input along `axis`.
Vals by_one_axis(Rewrite& n) {
  const Val x = n.input(0);
  Vals inputs = mapped(iota(0, std::ssize(n.node.inputs)), [&](int64_t i) { return n.input(i); });
  const size_t count = n.node.outputs.size();
  const Vals whole = Builder::current().node(n.node.op, inputs, n.node.attributes, count);
  inputs[0] = around(x, from_front(n.integer("axis"), x.rank()));
  if (n.node.op == "Gather") inputs[1] = flatten(inputs[1]);
  const Vals results = Builder::current().node(n.node.op, inputs, on_middle_axis(n), count);
  return mapped(iota(0, std::ssize(results)),
                [&](int64_t i) { return reshape(results[i], whole[i].shape()); });
}

Vals joined(Rewrite& n) {
  const Val x = n.input(0);
  const int64_t axis = from_front(n.integer("axis"), x.rank());
  const Val y = concat(mapped(iota(0, std::ssize(n.node.inputs)),
                              [&](int64_t i) { return around(n.input(i), axis); }),
                       1);
  return {reshape(y, with(x.shape(), axis, y.dim(1)))};
}

Vals sliced(Rewrite& n) {
  Val y = n.input(0);
  const auto begins = n.integers(1), ends = n.integers(2);
  need(begins && ends && (!n.operand(3) || n.integers(3)) && (!n.operand(4) || n.integers(4)),
       "its bounds are not constant");
  const Ints axes = n.integers(3).value_or(iota(0, std::ssize(*begins))),
             steps = n.integers(4).value_or(Ints(axes.size(), 1));
  for (size_t i = 0; i < axes.size(); ++i)
    y = along_axis(y, from_front(axes[i], y.rank()), [&](Val z) {
      return op("Slice",
                {z, ints({begins->at(i)}), ints({ends->at(i)}), ints({1}), ints({steps.at(i)})});
    });
  return {y};
}

Vals padded_by_axes(Rewrite& n) {
  Val y = n.input(0);
  const auto pads = n.integers(1);
  need(pads && (!n.operand(3) || n.integers(3)), "its pads are not constant");
  const Ints axes = n.integers(3).value_or(iota(0, y.rank()));
  for (size_t i = 0; i < axes.size(); ++i)
    y = along_axis(y, from_front(axes[i], y.rank()), [&](Val z) {
      return op("Pad", {z, ints({0, pads->at(i), 0, 0, pads->at(axes.size() + i), 0}), n.input(2)},
                n.node.attributes);
    });
  return {y};
}

Vals multiplied(Rewrite& n) {
  const Val a = n.input(0), b = n.input(1);
  const Dims shape = op("MatMul", {a, b}).shape();
  if (b.rank() <= 2)
    return {reshape(op("MatMul", {reshape(a, {product(part(a.shape(), 0, -1)), a.dim(-1)}), b}),
                    shape)};
  need(a.rank() > 1, "it multiplies a vector");
  const Dims batch = part(shape, 0, -2);
  const auto stacked = [&](Val x) {
    const Dims matrix = part(x.shape(), -2);
    return reshape(expanded(x, batch + matrix), Dims{product(batch)} + matrix);
  };
  return {reshape(op("MatMul", {stacked(a), stacked(b)}), shape)};
}

Vals normalized(Rewrite& n) {
  const Val x = n.input(0);
  const int64_t axis = from_front(n.integer("axis"), x.rank());
  const Dims each = part(x.shape(), axis);
  const auto parameter = [&](size_t i) {
    need(!n.operand(i) || n.input(i).rank() <= std::ssize(each),
         "its parameters vary with the sample");
    return n.operand(i) ? flatten(expanded(n.input(i), each)) : Val();
  };
  const Val rows = reshape(x, {product(part(x.shape(), 0, axis)), product(each)});
  return {reshape(op(n.node.op, {rows, parameter(1), parameter(2)}, on_middle_axis(n)), x.shape())};
}

template <Rule formula>
Vals above_four_axes(Rewrite& n) {
  const auto is_high = [](const Value* x) { return x != nullptr && x->type.shape.size() > 4; };
  const bool applies =
      n.has_limits() && std::ranges::any_of(n.node.inputs + n.node.outputs, is_high);
  return applies ? formula(n) : Vals{};
}

}  // namespace

void add_rank_rules(Rules& rules) {
  rules.formula({"Transpose"}, above_four_axes<transposed>);
  rules.formula({"Expand"}, above_four_axes<expand_by_axes>);
  rules.formula({"Abs",         "Add",       "And",        "Cast",
                 "Ceil",        "Clip",      "Cos",        "Div",
                 "Elu",         "Equal",     "Erf",        "Exp",
                 "Floor",       "Gelu",      "Greater",    "GreaterOrEqual",
                 "HardSigmoid", "HardSwish", "LeakyRelu",  "Less",
                 "LessOrEqual", "Log",       "Max",        "Min",
                 "Mod",         "Mul",       "Neg",        "Not",
                 "Or",          "Pow",       "Reciprocal", "Relu",
                 "Round",       "Sigmoid",   "Sign",       "Sin",
                 "Softplus",    "Sqrt",      "Sub",        "Tanh",
                 "Where",       "Xor"},
                above_four_axes<each_element>);
  rules.formula({"ReduceL1", "ReduceL2", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin",
                 "ReduceProd", "ReduceSum"},
                above_four_axes<reduced>);
  rules.formula({"ArgMax", "ArgMin", "Gather", "LogSoftmax", "Softmax", "Split", "TopK"},
                above_four_axes<by_one_axis>);
  rules.formula({"Concat"}, above_four_axes<joined>);
  rules.formula({"Slice"}, above_four_axes<sliced>);
  rules.formula({"Pad"}, above_four_axes<padded_by_axes>);
  rules.formula({"MatMul"}, above_four_axes<multiplied>);
  rules.formula({"LayerNormalization"}, above_four_axes<normalized>);
}

}  // namespace onnxport::opset
