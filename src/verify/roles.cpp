#include "verify/roles.h"

#include <unordered_map>
#include <unordered_set>

namespace onnxport {
namespace {

struct Use {
  const Node* node;
  size_t position;
};
using Uses = std::unordered_map<const Value*, std::vector<Use>>;

bool is_one_of(const Node& node, std::initializer_list<std::string_view> ops) {
  return contains(ops, node.op);
}

int64_t integer_attribute(const Node& node, const std::string& name) {
  const auto found = node.attributes.find(name);
  const auto* number =
      found == node.attributes.end() ? nullptr : std::get_if<int64_t>(&found->second);
  return number != nullptr ? *number : 0;
}

/// Whether the results hold the same numbers, rearranged or retyped.
bool passes_on(const Use& use) {
  return is_one_of(*use.node, {"Concat", "Where"}) ||
         (use.position == 0 &&
          is_one_of(*use.node, {"Cast", "Expand", "Flatten", "Gather", "Identity", "Reshape",
                                "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"}));
}

std::optional<int64_t> rows_of_table(const Node& gather) {
  const Value* table = gather.inputs[0];
  while (table != nullptr && table->producer != nullptr && !table->producer->inputs.empty() &&
         is_one_of(*table->producer, {"Cast", "DequantizeLinear", "Identity"}))
    table = table->producer->inputs[0];
  if (table == nullptr) return std::nullopt;
  const Dims& shape = table->type.shape;
  const int64_t given = integer_attribute(gather, "axis");
  const int64_t axis = given < 0 ? given + std::ssize(shape) : given;
  if (axis < 0 || axis >= std::ssize(shape) || !shape[axis].is_constant()) return std::nullopt;
  return std::max<int64_t>(shape[axis].integer(), 1);
}

Role role_in(const Use& use, bool is_one_per_row) {
  const Node& node = *use.node;
  if (use.position == 1 && is_one_of(node, {"Gather", "GatherElements"}))
    if (const auto rows = rows_of_table(node)) return {Role::Index, *rows};
  const bool ends_sequence = (use.position == 4 && is_one_of(node, {"GRU", "LSTM", "RNN"})) ||
                             (use.position == 1 && is_one_of(node, {"Range", "ReverseSequence"})) ||
                             is_one_of(node, {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"});
  if (is_one_per_row) return {ends_sequence ? Role::Length : Role::Number};
  const auto to = static_cast<DType>(integer_attribute(node, "to"));
  return {node.op == "Cast" && (to == DType::Bool || is_float(to)) ? Role::Mask : Role::Number};
}

Role role_of(const Value& input, Uses& uses) {
  const bool is_one_per_row = input.type.shape.size() < 2 || input.type.shape.back() == 1;
  Role role;
  std::vector<const Value*> open = {&input};
  std::unordered_set<const Value*> seen;
  while (!open.empty()) {
    const Value* value = open.back();
    open.pop_back();
    if (!seen.insert(value).second) continue;
    for (const Use& use : uses[value]) {
      const Role here = role_in(use, is_one_per_row);
      role = {std::max(role.kind, here.kind), std::min(role.limit, here.limit)};
      if (passes_on(use))
        open.insert(open.end(), use.node->outputs.begin(), use.node->outputs.end());
    }
  }
  return role;
}

}  // namespace

std::map<std::string, Role> roles_of_inputs(const Graph& graph) {
  Uses uses;
  for_each_node(graph, [&](const Node& node) {
    for (size_t i = 0; i < node.inputs.size(); ++i) uses[node.inputs[i]].push_back({&node, i});
  });
  std::map<std::string, Role> roles;
  for (const Value* input : graph.inputs)
    if (!is_float(input->type.dtype)) roles[input->name] = role_of(*input, uses);
  return roles;
}

}  // namespace onnxport
