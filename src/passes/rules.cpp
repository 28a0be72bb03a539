#include "passes/rules.h"

#include "ops/schema.h"

namespace onnxport::passes {

namespace {

Rules rounding(Rules rules) {
  for (Rule& rule : rules) rule.rounds = true;
  return rules;
}

}  // namespace

const Rules& all_rules() {
  static const Rules rules = constant_rules() + layout_rules() + size_rules() +
                             rounding(composite_rules() + layer_rules());
  return rules;
}

const std::vector<const Rule*>& rules_for(const std::string& op) {
  static const auto by_op = [] {
    std::unordered_map<std::string_view, std::vector<const Rule*>> table = {{"", {}}};
    for (const Rule& rule : all_rules())
      for (const std::string_view name : rule.ops) table[name];
    for (auto& [name, rules] : table)
      for (const Rule& rule : all_rules())
        if (rule.ops.empty() || contains(rule.ops, name)) rules.push_back(&rule);
    return table;
  }();
  const auto found = by_op.find(op);
  return found != by_op.end() ? found->second : by_op.at("");
}

Val Op::with(const Vals& inputs, Attributes changed,
             std::initializer_list<const char*> removed) const {
  changed.insert(node_->attributes.begin(), node_->attributes.end());
  for (const char* key : removed) changed.erase(key);
  return rewriter().variant_of(*node_, inputs, std::move(changed));
}

Op made_by(Val x, std::string_view op) {
  const Node* node = x ? x->producer : nullptr;
  return node != nullptr && node->op == op && x.is(node->outputs[0]) && is_current(*node) ? Op(node)
                                                                                          : Op();
}

Op only_for(Val x, std::string_view op) {
  if (!x || x->producer == nullptr || !rewriter().is_local(*x->producer)) return {};
  size_t uses = 0;
  for (Value* result : x->producer->outputs) uses += rewriter().uses(result);
  return uses == 1 ? made_by(x, op) : Op();
}

bool is_available(std::string_view op, DType dtype) {
  const OpSchema* schema = find_schema(op, rewriter().options().opset);
  return schema != nullptr && !schema->deprecated && schema->input(0)->allows(dtype);
}

bool are_typed(const Vals& values) {
  return std::ranges::all_of(
      values, [](Val x) { return !x || (x->type.ranked && x.dtype() != DType::Unknown); });
}

std::optional<double> number_in(Val x) {
  if (!x || !x->constant || !x->elements || x->elements->size() != 1) return std::nullopt;
  return x->elements->front().number();
}

std::optional<Ints> integers_in(Val x) {
  return x && x->elements && !is_float(x.dtype()) ? fixed(*x->elements) : std::nullopt;
}

bool is_training(const Node& dropout) {
  return dropout.inputs.size() > 2 && dropout.inputs[2] != nullptr &&
         number_in(dropout.inputs[2]) != 0;
}

}  // namespace onnxport::passes
