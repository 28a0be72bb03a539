#include "opset/element_types.h"

#include "opset/limits.h"
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

using Parameter = OpSchema::Parameter;

/// These only compare or move elements, so integers may pass through floats that hold them.
const Rules::Ops kSelecting = {
    "ArgMax",      "ArgMin",    "CenterCropPad",  "DepthToSpace", "Equal",     "Flatten",
    "GatherND",    "Greater",   "GreaterOrEqual", "IsInf",        "IsNaN",     "Less",
    "LessOrEqual", "MaxPool",   "OneHot",         "Pad",          "ReduceMax", "ReduceMin",
    "Relu",        "ScatterND", "SpaceToDepth",   "TopK",         "Unique",    "Where"};
/// Integers wrap around alike whether they are narrowed during these or after.
const Rules::Ops kArithmetic = {"Add", "Celu", "CumSum", "Div", "Mul", "Pow", "Sub"};
/// These give the same bits for signed and for unsigned integers.
const Rules::Ops kSignless = {"CumSum", "Einsum", "NonZero", "Trilu", "Where"};

/// The types in which `op` may be computed instead of `from`, the best first.
std::vector<TypeChange> substitutes(std::string_view op, std::string_view constraint, DType from) {
  // Runtimes without int64 have no axis that int32 cannot index.
  if (constraint == "Tind")
    return {{from, from == DType::Int64 ? DType::Int32 : DType::Int64, true}};
  if (from == DType::Float64) return {{from, DType::Float32, false}};
  if (!is_plain(from)) return {};
  if (is_float(from)) return {{from, DType::Float32, true}};
  const size_t size = size_of(from);
  const bool selects = contains(kSelecting, op);
  std::vector<TypeChange> found;
  if (size < 4) found.push_back({from, DType::Int32, true});
  found.push_back({from, DType::Int64, size < 8 || contains(kSignless, op)});
  if (size < 4) found.push_back({from, DType::Float32, selects});
  found.push_back({from, DType::Float64, selects && size < 8});
  found.push_back({from, DType::Float32, false});
  // Large unsigned numbers would become negative, which is worse than rounding them.
  std::erase_if(found, [](const TypeChange& c) { return !c.is_exact && !is_float(c.to); });
  if (from == DType::Int64) found.insert(found.end() - 1, {from, DType::Int32, false});
  std::ranges::stable_partition(found, &TypeChange::is_exact);
  return found;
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

TypeChanges choose_types(const Node& node, const OpSchema& target, const TypeTest& is_usable) {
  TypeChanges changes;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Parameter* own = find_schema(node)->input(i);
    if (node.inputs[i] == nullptr || own == nullptr) continue;
    const Parameter& parameter = target.input(i) != nullptr ? *target.input(i) : *own;
    const auto fits = [&](DType dtype) {
      return parameter.allows(dtype) && is_usable(parameter, dtype);
    };
    const DType dtype = node.inputs[i]->type.dtype;
    if (dtype == DType::Unknown || fits(dtype)) continue;
    const std::vector<TypeChange> choices = substitutes(node.op, own->constraint, dtype);
    const auto best = std::ranges::find_if(choices, fits, &TypeChange::to);
    if (best == choices.end()) return {};
    changes.emplace(own->constraint, *best);
  }
  return changes;
}

TypeChanges choose_types(const Node& node, const Limits& limits) {
  return choose_types(node, *find_schema(node), [&](const Parameter& parameter, DType dtype) {
    return limits.has_kernel(node, parameter.constraint, dtype);
  });
}

Vals in_other_types(Rewrite& n, const TypeChanges& changes) {
  const OpSchema& schema = *find_schema(n.node);
  const auto change_of = [&](const Parameter* parameter) {
    const auto found = parameter != nullptr ? changes.find(parameter->constraint) : changes.end();
    return found != changes.end() ? &found->second : nullptr;
  };
  Vals inputs = n.operands();
  for (size_t i = 0; i < inputs.size(); ++i)
    if (const TypeChange* change = change_of(schema.input(i)); change != nullptr && inputs[i])
      inputs[i] = cast(inputs[i], change->to);
  Vals results = n.again(inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i]->type = n.node.outputs[i]->type;
    const TypeChange* change = change_of(schema.output(i));
    if (change == nullptr) continue;
    results[i]->type.dtype = change->to;
    // The largest of no numbers is far below zero, and means false.
    results[i] = change->from == DType::Bool ? results[i] > 0 : cast(results[i], change->from);
  }
  return results;
}

Vals in_wider_type(Rewrite& n, const OpSchema& target) {
  if (!contains(kSelecting, n.node.op) && !contains(kArithmetic, n.node.op)) return {};
  const TypeChanges changes =
      choose_types(n.node, target, [](const Parameter&, DType) { return true; });
  const bool is_exact =
      std::ranges::all_of(changes, [](const auto& entry) { return entry.second.is_exact; });
  return is_exact && !changes.empty() ? in_other_types(n, changes) : Vals{};
}

}  // namespace onnxport::opset
