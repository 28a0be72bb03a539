// What axes mean: negative ones came with opset 11, and Softmax's changed in opset 13.
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

int64_t rank_of(const Value* value) {
  need(value->type.ranked, "it counts an axis from the back, and the rank is not known");
  return std::ssize(value->type.shape);
}

/// `value(i)` is the tensor that the attribute's axis number `i` belongs to.
void count_from_front(Rewrite& n, const std::string& key,
                      const std::function<const Value*(size_t)>& value) {
  if (!n.has(key) || n.predates(11)) return;
  const bool is_list = std::holds_alternative<Ints>(n.node.attributes.at(key));
  Ints axes = is_list ? n.list(key) : Ints{n.integer(key)};
  for (size_t i = 0; i < axes.size(); ++i)
    if (axes[i] < 0) axes[i] = from_front(axes[i], rank_of(value(i)));
  n.node.attributes[key] = is_list ? Attribute(axes) : Attribute(axes[0]);
}

void count_from_front(Rewrite& n) {
  const bool of_result = n.node.op == "Unsqueeze" || n.node.op == "OneHot";
  for (const char* key : {"axis", "axes"})
    count_from_front(n, key,
                     [&](size_t) { return of_result ? n.node.outputs[0] : n.node.inputs[0]; });
}

Vals plain_axes(Rewrite& n) {
  count_from_front(n);
  return {};
}

Vals scan_axes(Rewrite& n) {
  const size_t states = n.node.inputs.size() - n.integer("num_scan_inputs");
  count_from_front(n, "scan_input_axes", [&](size_t i) { return n.node.inputs.at(states + i); });
  count_from_front(n, "scan_output_axes", [&](size_t i) { return n.node.outputs.at(states + i); });
  return {};
}

Vals slice_axes(Rewrite& n) {
  if (n.predates(11) || !n.operand(3)) return {};
  if (const auto axes = n.integers(3);
      axes && std::ranges::all_of(*axes, [](int64_t axis) { return axis >= 0; }))
    return {};
  need(n.integers(3).has_value(), "its axes are not constant");
  Vals inputs = n.operands();
  inputs[3] = wrapped(inputs[3], n.input(0).rank());
  return n.with_inputs(inputs);
}

/// Whether no index can be negative, as far as the way in which they were made shows.
bool counts_from_front(const Value& indices, int depth = 6) {
  if (indices.constant)
    return std::ranges::all_of(indices.constant->numbers(), [](double i) { return i >= 0; });
  const Node* maker = indices.producer;
  if (maker == nullptr || depth == 0) return false;
  if (contains(Rules::Ops{"ArgMax", "ArgMin", "NonZero", "Shape"}, maker->op)) return true;
  const auto input = [&](const Value* x) {
    return x != nullptr && counts_from_front(*x, depth - 1);
  };
  if (contains(
          Rules::Ops{"Expand", "Gather", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"},
          maker->op))
    return !maker->inputs.empty() && input(maker->inputs[0]);
  return contains(Rules::Ops{"Add", "Concat", "Mul"}, maker->op) &&
         std::ranges::all_of(maker->inputs, input);
}

/// The node in the opset before 11, with its input `position` made to count from the front.
Vals with_wrapped(Rewrite& n, size_t position, Val indices, const std::string& op) {
  Vals inputs = n.operands();
  inputs[position] = indices;
  const Vals results = n.with_inputs(inputs);
  Node& node = results.empty() ? n.node : *results[0]->producer;
  if (!results.empty() || node.op != op) node.opset = 10;
  node.op = op;
  return results;
}

Vals older_indices(Rewrite& n) {
  count_from_front(n);
  Val indices = n.operand(1);
  if (!n.predates(11) && !counts_from_front(*n.node.inputs[1]))
    indices = wrapped(n.any_rank(1), n.input(0).dim(n.integer("axis")));
  return with_wrapped(n, 1, indices, n.node.op == "Gather" ? "Gather" : "Scatter");
}

Vals scatter_elements(Rewrite& n) {
  n.node.op = "ScatterElements";
  return {};
}

Vals older_one_hot(Rewrite& n) {
  if (n.integer("axis") != -1) count_from_front(n);
  if (n.predates(11) || counts_from_front(*n.node.inputs[0])) return {};
  const Dim depth = n.sizes_in(n.input(1)).at(0);
  const Val indices = wrapped(cast(n.any_rank(0), DType::Int64), depth);
  // One that is still negative selects nothing, like one past the end.
  return with_wrapped(n, 0, cast(where(indices < 0, depth, indices), n.any_rank(0).dtype()),
                      "OneHot");
}

bool is_along_last_axis(Rewrite& n) {
  const TensorType& type = n.node.inputs[0]->type;
  const int64_t axis = n.integer("axis");
  return axis == -1 || (type.ranked && axis == std::ssize(type.shape) - 1);
}

Vals older_softmax(Rewrite& n) {
  if (is_along_last_axis(n)) return {};
  const Val x = transpose(n.input(0), n.integer("axis"), -1);
  return {transpose(op(n.node.op, {x}, {{"axis", -1}}), n.integer("axis"), -1)};
}

/// It used to take all the axes from `axis` on as one.
Vals newer_softmax(Rewrite& n) {
  if (is_along_last_axis(n)) return {};
  const Val x = n.operand(0);
  const Val rows = n.opaque("Flatten", {x}, {{"axis", n.integer("axis")}}, x.dtype(), 2);
  const Val y = typed(n.node.op, {rows}, {{"axis", -1}}, rows->type);
  return {typed("Reshape", {y, n.shape_of(x)}, {{"allowzero", 1}}, x->type)};
}

}  // namespace

void add_axis_rules(Rules& rules) {
  rules.down(
      kReductions + Rules::Ops{"ArgMax", "ArgMin", "Compress", "Concat", "Flatten", "Hardmax",
                               "LogSoftmax", "Softmax", "Split", "Squeeze", "Unsqueeze"},
      11, plain_axes);
  rules.down({"Scan"}, 11, scan_axes);
  rules.down({"Slice"}, 11, slice_axes);
  rules.down({"Gather", "ScatterElements"}, 11, older_indices);
  rules.up({"Scatter"}, 11, scatter_elements);
  rules.down({"OneHot"}, 11, older_one_hot);
  rules.down({"Hardmax", "LogSoftmax", "Softmax"}, 13, older_softmax);
  rules.up({"Hardmax", "LogSoftmax", "Softmax"}, 13, newer_softmax);
}

}  // namespace onnxport::opset
