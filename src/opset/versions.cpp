#include "opset/versions.h"

#include <cmath>

#include "opset/rules.h"

namespace onnxport::opset {
namespace {

/// The tensor that an attribute becomes.
enum class Form : uint8_t { Int64Vector, Int64Scalar, FloatVector, FloatScalar, ScalarLikeData };

struct Move {
  Rules::Ops ops;
  int since;
  std::string attribute;
  size_t input;
  Form form = Form::Int64Vector;
};

const Move kMoves[] = {
    {{"Upsample"}, 9, "scales", 1, Form::FloatVector},
    {{"Slice"}, 10, "starts", 1},
    {{"Slice"}, 10, "ends", 2},
    {{"Slice"}, 10, "axes", 3},
    {{"TopK"}, 10, "k", 1},
    {{"Clip"}, 11, "min", 1, Form::ScalarLikeData},
    {{"Clip"}, 11, "max", 2, Form::ScalarLikeData},
    {{"Pad"}, 11, "pads", 1},
    {{"Pad"}, 11, "value", 2, Form::ScalarLikeData},
    {{"Dropout"}, 12, "ratio", 1, Form::FloatScalar},
    {{"ReduceSum", "Squeeze", "Unsqueeze"}, 13, "axes", 1},
    {{"Split"}, 13, "split", 1},
    {kLateReductions, 18, "axes", 1},
    {{"DFT"}, 20, "axis", 2, Form::Int64Scalar},
};

template <typename T>
std::vector<T> as_list(const Attribute& value, const std::string& key) {
  if (const T* one = std::get_if<T>(&value)) return {*one};
  const auto* many = std::get_if<std::vector<T>>(&value);
  if (many == nullptr) refuse("its attribute `" + key + "` has no fixed value of the right kind");
  return *many;
}

Tensor tensor_of(const Node& node, const Move& move, const Attribute& value) {
  const auto make = [&](DType dtype, const auto& list) {
    const bool is_vector = move.form == Form::Int64Vector || move.form == Form::FloatVector;
    need(is_vector || list.size() == 1, "its `" + move.attribute + "` is not one number");
    return Tensor::of(dtype, is_vector ? Ints{std::ssize(list)} : Ints{}, list);
  };
  if (move.form == Form::Int64Vector || move.form == Form::Int64Scalar)
    return make(DType::Int64, as_list<int64_t>(value, move.attribute));
  const DType dtype =
      move.form == Form::ScalarLikeData ? node.inputs[0]->type.dtype : DType::Float32;
  need(is_plain(dtype), "the element type of its input is not known");
  return make(dtype, as_list<double>(value, move.attribute));
}

void to_input(Context& context, Node& node, const Move& move, const OpSchema& older) {
  const auto given = node.attributes.extract(move.attribute);
  const auto& fallback = older.attribute(move.attribute)->default_value;
  // A default means the same as an input left out, but for DFT's axis and for the bounds of Clip,
  // which are those of float32.
  const bool default_differs =
      node.op == "DFT" || (node.op == "Clip" && node.inputs[0]->type.dtype == DType::Float64);
  if (!default_differs && (!given || given.mapped() == fallback)) return;
  node.inputs.resize(std::max(node.inputs.size(), move.input + 1));
  node.inputs[move.input] =
      context.constant(tensor_of(node, move, given ? given.mapped() : fallback.value()));
}

Attribute attribute_of(const Tensor& tensor, const OpSchema::AttributeSpec& spec) {
  const bool is_list = spec.kind == AttributeKind::Ints || spec.kind == AttributeKind::Floats;
  need(is_list || tensor.numel() == 1, fmt::format("its `{}` is not one number", spec.name));
  if (spec.kind == AttributeKind::Ints) return tensor.integers();
  if (spec.kind == AttributeKind::Int) return tensor.integers()[0];
  const std::vector<double> numbers = tensor.numbers();
  for (const double number : numbers)
    need(static_cast<float>(number) == number || std::isnan(number),
         fmt::format("its `{}` is not a float32 number", spec.name));
  return is_list ? Attribute(numbers) : Attribute(numbers[0]);
}

void to_attribute(Node& node, const Move& move, const OpSchema& older) {
  if (move.input >= node.inputs.size() || node.inputs[move.input] == nullptr) return;
  const auto& constant = node.inputs[move.input]->constant;
  if (!constant) refuse("its input `" + move.attribute + "` is not constant");
  const OpSchema::AttributeSpec& spec = *older.attribute(move.attribute);
  if (constant->numel() > 0 || spec.required)
    node.attributes[move.attribute] = attribute_of(*constant, spec);
  node.inputs[move.input] = nullptr;
}

void adapt_attributes(Node& node, const OpSchema& from, const OpSchema& to) {
  for (const OpSchema::AttributeSpec& before : from.attributes) {
    const std::string key(before.name);
    const OpSchema::AttributeSpec* after = to.attribute(key);
    const auto given = node.attributes.find(key);
    if (given == node.attributes.end()) {
      if (after != nullptr && before.default_value && before.default_value != after->default_value)
        node.attributes[key] = *before.default_value;
    } else if (after == nullptr) {
      if (given->second != before.default_value)
        refuse(fmt::format("{}-{} has no attribute `{}`", to.op, to.since, key));
      node.attributes.erase(given);
    } else if (std::holds_alternative<AttributeReference>(given->second)) {
      need(before.default_value == after->default_value, "its `" + key + "` is not fixed");
    }
  }
}

}  // namespace

void check_counts(Node& node, const OpSchema& to) {
  while (!node.inputs.empty() && node.inputs.back() == nullptr) node.inputs.pop_back();
  while (std::ssize(node.outputs) > to.max_outputs && node.outputs.back()->omitted)
    node.outputs.pop_back();
  if (std::ssize(node.inputs) < to.min_inputs || std::ssize(node.inputs) > to.max_inputs)
    refuse(fmt::format("{}-{} does not take {} inputs", to.op, to.since, node.inputs.size()));
  if (std::ssize(node.outputs) > to.max_outputs)
    refuse(fmt::format("{}-{} does not give {} outputs", to.op, to.since, node.outputs.size()));
}

void adapt(Context& context, Node& node, const OpSchema& from, const OpSchema& to) {
  for (const Move& move : kMoves) {
    if (move.since != std::max(from.since, to.since) || !contains(move.ops, node.op)) continue;
    if (to.since > from.since) {
      to_input(context, node, move, from);
    } else {
      to_attribute(node, move, to);
    }
  }
  adapt_attributes(node, from, to);
}

}  // namespace onnxport::opset
