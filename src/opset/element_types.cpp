#include "opset/element_types.h"

#include "opset/rules.h"

namespace onnxport::opset {
namespace {

using Parameter = OpSchema::Parameter;

/// These only compare or move elements, so integers may pass through floats that hold them.
const Rules::Ops kSelecting = {"Equal",     "Flatten",     "GatherND",  "Greater", "GreaterOrEqual",
                               "Less",      "LessOrEqual", "MaxPool",   "Pad",     "ReduceMax",
                               "ReduceMin", "Relu",        "ScatterND", "Where",   "TopK",
                               "IsInf",     "IsNaN"};
/// Integers wrap around alike whether they are narrowed during these or after.
const Rules::Ops kArithmetic = {"Add", "Celu", "CumSum", "Div", "Mul", "Pow", "Sub"};

/// The types that hold every value of `dtype`, the cheapest first.
std::vector<DType> wider_types(DType dtype, bool may_become_float) {
  if (is_float(dtype))
    return size_of(dtype) < 4 ? std::vector{DType::Float32} : std::vector<DType>{};
  std::vector<DType> wider;
  if (!is_plain(dtype) || size_of(dtype) > 4) return wider;
  if (size_of(dtype) < 4) wider.push_back(DType::Int32);
  wider.push_back(DType::Int64);
  if (may_become_float) wider.push_back(size_of(dtype) < 4 ? DType::Float32 : DType::Float64);
  return wider;
}

bool is_container(const Value& value) {
  if (value.declared && !value.declared->other_type.empty()) return true;
  const OpSchema* schema = value.producer != nullptr ? find_schema(*value.producer) : nullptr;
  return schema != nullptr && schema->outputs.size() == 1 && schema->outputs[0].dtypes == 0;
}

}  // namespace

void check_element_types(const Node& node, const OpSchema& schema) {
  std::map<std::string_view, DType> bound;
  const auto check = [&](const Value* value, const Parameter* parameter) {
    if (value == nullptr || value->omitted || parameter == nullptr) return;
    const DType dtype = value->type.dtype;
    const auto reject = [&](std::string_view what) {
      refuse(fmt::format("{}-{} does not allow {} for `{}`", schema.op, schema.since, what,
                         parameter->name));
    };
    if (dtype == DType::Unknown) {
      if (parameter->other_types.empty() && is_container(*value)) reject("anything but a tensor");
      return;
    }
    if (!parameter->allows(dtype)) reject(name_of(dtype));
    if (parameter->homogeneous &&
        bound.emplace(parameter->constraint, dtype).first->second != dtype)
      reject("a type of its own");
  };
  for (size_t i = 0; i < node.inputs.size(); ++i) check(node.inputs[i], schema.input(i));
  for (size_t i = 0; i < node.outputs.size(); ++i) check(node.outputs[i], schema.output(i));
}

Vals in_wider_type(Rewrite& n, const OpSchema& target) {
  const bool selects = contains(kSelecting, n.node.op);
  if (!selects && !contains(kArithmetic, n.node.op)) return {};
  Vals inputs = n.operands();
  std::map<std::string_view, std::pair<DType, DType>> changed;  // by constraint
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Parameter* parameter = find_schema(n.node)->input(i);
    const Parameter* allowed = target.input(i) != nullptr ? target.input(i) : parameter;
    if (!inputs[i] || parameter == nullptr) continue;
    const DType dtype = inputs[i].dtype();
    if (allowed->allows(dtype) && !changed.contains(parameter->constraint)) continue;
    const std::vector<DType> wider = wider_types(dtype, selects);
    const auto wide = std::ranges::find_if(wider, [&](DType d) { return allowed->allows(d); });
    if (wide == wider.end()) return {};
    const auto types = changed.try_emplace(parameter->constraint, dtype, *wide).first->second;
    inputs[i] = cast(inputs[i], types.second);
  }
  if (changed.empty()) return {};
  Vals results = n.again(inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    const auto found = changed.find(find_schema(n.node)->output(i)->constraint);
    if (found == changed.end()) continue;
    const auto [narrow, wide] = found->second;
    results[i]->type.dtype = wide;
    // The largest of no numbers is far below zero, and means false.
    results[i] = narrow == DType::Bool ? results[i] > 0 : cast(results[i], narrow);
  }
  return results;
}

}  // namespace onnxport::opset
