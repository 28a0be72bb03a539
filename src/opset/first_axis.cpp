#include "opset/first_axis.h"

#include "ops/schema.h"

namespace onnxport::opset {
namespace {

using Names = std::vector<std::string_view>;

int64_t rank_of(const Value* x) { return std::ssize(x->type.shape); }

/// The axes along which a node works. Nothing if it does not list them, or they are not known.
std::optional<Ints> listed_axes(const Node& node) {
  const OpSchema& schema = *find_schema(node);
  if (const auto* axis = schema.attribute("axis"); axis != nullptr) {
    const Attribute usual = axis->default_value.value_or(int64_t{0});
    return Ints{node.attribute("axis", std::get<int64_t>(usual))};
  }
  if (node.attributes.contains("axes")) return node.attribute("axes", Ints{});
  for (size_t i = 0; i < node.inputs.size(); ++i)
    if (const Value* x = node.inputs[i]; x != nullptr && x->constant &&
                                         schema.input(i) != nullptr &&
                                         schema.input(i)->name == "axes")
      return x->constant->integers();
  return std::nullopt;
}

bool works_along_first_axis(const Node& node) {
  const int64_t rank = rank_of(node.inputs[0]);
  if (node.op == "Transpose") return node.attribute("perm", Ints{rank - 1}).at(0) != 0;
  const auto axes = listed_axes(node);
  if (!axes || axes->empty()) return node.op == "Slice" || node.op.starts_with("Reduce");
  return contains(*axes, 0) || contains(*axes, -rank);
}

/// The inputs that are not weights or settings.
std::vector<Value*> data_of(const Node& node) {
  const bool has_several = contains(elementwise_operators(), node.op) ||
                           contains(Names{"Concat", "GridSample", "MatMul"}, node.op);
  std::vector<Value*> data = has_several ? node.inputs : part(node.inputs, 0, 1);
  std::erase(data, nullptr);
  return data;
}

}  // namespace

const Names& elementwise_operators() {
  static const Names all = {
      "Abs",       "Acos",        "Acosh",     "Add",   "Asin", "Asinh",  "Atan", "Atanh", "Ceil",
      "Celu",      "Clip",        "Cos",       "Cosh",  "Div",  "Elu",    "Erf",  "Exp",   "Floor",
      "HardSwish", "HardSigmoid", "LeakyRelu", "Log",   "Max",  "Min",    "Mod",  "Mul",   "Neg",
      "Pow",       "Reciprocal",  "Relu",      "Round", "Selu", "Shrink", "Sign", "Sin",   "Sinh",
      "Sigmoid",   "Sqrt",        "Sub",       "Sum",   "Tan",  "Tanh"};
  return all;
}

bool only_reshapes(const Node& node) {
  return contains(Names{"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}, node.op);
}

bool mixes_first_axis(const Node& node, bool (*is_stored)(const Value&)) {
  const std::vector<Value*> data = data_of(node);
  const auto is_ranked = [](const Value* x) { return x->type.ranked; };
  if (node.op == "Reshape" || node.op == "Identity" || data.empty() || node.outputs.empty() ||
      !std::ranges::all_of(data + part(node.outputs, 0, 1), is_ranked))
    return false;
  const Value* y = node.outputs[0];
  const bool is_elementwise = contains(elementwise_operators(), node.op);
  if (rank_of(y) < (is_elementwise ? 1 : 2)) return true;
  const bool has_weights =
      node.op == "MatMul" && is_stored(*data.back()) && rank_of(data.back()) == 2;
  if (node.op == "MatMul" && rank_of(y) == 2 && !has_weights) return true;
  const bool keeps_rank = is_elementwise || node.op == "MatMul" || node.op == "Expand";
  const auto is_apart = [&](const Value* x) {
    if (is_stored(*x) && is_elementwise)
      return rank_of(y) > 1 && rank_of(x) == rank_of(y) && x->type.shape[0] != 1;
    if (keeps_rank ? rank_of(x) != rank_of(y) : rank_of(x) < 2) return true;
    if (is_stored(*x) && x->type.shape[0] != 1) return true;
    return x->type.shape[0] != y->type.shape[0] && !(is_stored(*x) && node.op == "MatMul");
  };
  return std::ranges::any_of(part(data, 0, has_weights ? 1 : INT64_MAX), is_apart) ||
         works_along_first_axis(node);
}

}  // namespace onnxport::opset
