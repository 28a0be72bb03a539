#include "targets/objections.h"

#include "onnx/declarations.h"
#include "ops/schema.h"
#include "opset/opset.h"
#include "targets/batch_axis.h"
#include "targets/loop_survey.h"
#include "targets/properties.h"

namespace onnxport::targets {

const ProfileLimits::Rows& ProfileLimits::rows_for(const std::string& op) const {
  const auto [entry, is_new] = rows_.try_emplace(op);
  if (!is_new) return entry->second;
  for (const MissingTypes& row : profile_.types)
    if (row.covers(op, opset_)) entry->second.types.push_back(&row);
  for (const Limit& row : profile_.limits)
    if (row.covers(op, opset_)) entry->second.limits.push_back(&row);
  return entry->second;
}

Objections ProfileLimits::to_form(const Node& node) const {
  if (find_schema(node) == nullptr) return {};
  if (profile_.folds_constants && node.bodies.empty() && !node.outputs.empty() &&
      is_from_sizes(*node.outputs[0]))
    return {};
  if (!profile_.has(node.op))
    return {{"it has no " + node.op, false, profile_.operators_source, &node}};
  Objections found;
  for (const Limit* row : rows_for(node.op).limits)
    if (row->applies(node)) found.push_back({row->reason, row->is_silent, row->source, &node});
  return found;
}

std::optional<std::string> ProfileLimits::objection(const Node& node) const {
  const Objections found = to_form(node);
  return found.empty() ? std::nullopt : std::optional(found[0].reason);
}

const MissingTypes* ProfileLimits::row_against(const Node& node, std::string_view constraint,
                                               DType dtype) const {
  for (const MissingTypes* row : rows_for(node.op).types)
    if ((row->constraint.empty() || row->constraint == constraint) && contains(row->types, dtype))
      return row;
  return nullptr;
}

bool ProfileLimits::has_kernel(const Node& node, std::string_view constraint, DType dtype) const {
  return row_against(node, constraint, dtype) == nullptr;
}

std::optional<std::pair<DType, const MissingTypes*>> ProfileLimits::first_lack(
    const Node& node) const {
  const OpSchema* schema = rows_for(node.op).types.empty() ? nullptr : find_schema(node);
  if (schema == nullptr) return std::nullopt;
  for (size_t i = 0; i < node.inputs.size() + node.outputs.size(); ++i) {
    const bool is_input = i < node.inputs.size();
    const Value* x = is_input ? node.inputs[i] : node.outputs[i - node.inputs.size()];
    const auto* parameter = is_input ? schema->input(i) : schema->output(i - node.inputs.size());
    if (x == nullptr || x->omitted || parameter == nullptr) continue;
    if (const MissingTypes* row = row_against(node, parameter->constraint, x->type.dtype))
      return std::pair(x->type.dtype, row);
  }
  return std::nullopt;
}

std::optional<DType> ProfileLimits::lacking_type(const Node& node) const {
  const auto lack = first_lack(node);
  return lack ? std::optional(lack->first) : std::nullopt;
}

bool ProfileLimits::runs_loops() const {
  Value flag{.type = {DType::Bool}}, next = flag, count{.type = {DType::Int64}};
  Node loop{.op = "Loop", .inputs = {&count, &flag}};
  loop.bodies["body"] = {.inputs = {&count, &flag}, .outputs = {&next}};
  return to_form(loop).empty();
}

Objections ProfileLimits::to_node(const Node& node) const {
  Objections found = to_form(node);
  if (const auto lack = profile_.has(node.op) ? first_lack(node) : std::nullopt)
    found.push_back({fmt::format("it has no kernel for {}", name_of(lack->first)),
                     lack->second->is_silent, lack->second->source, &node, profile_.is_lenient});
  return found;
}

Objections ProfileLimits::to_ports(const Graph& graph) const {
  Objections found;
  const auto check_type = [&](const Value& port, const std::string& name) {
    if (const auto* row = row_against({.op = "Identity"}, "", port.type.dtype); row != nullptr)
      found.push_back({fmt::format("`{}` is {}, which it lacks", name, name_of(port.type.dtype)),
                       row->is_silent, row->source});
  };
  for (const Value* input : graph.inputs) {
    if (profile_.fixed_sizes && !is_fixed(input->type))
      found.push_back({fmt::format("it needs fixed sizes, and `{}` is {}", input->name,
                                   shown_type(declaration_of(*input)).str())});
    check_type(*input, input->name);
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i)
    check_type(*graph.outputs[i],
               graph.ports.empty() ? graph.outputs[i]->name : graph.ports[i].name);
  if (profile_.guesses_batch)
    for (const std::string& reason : unusable_ports(graph)) found.push_back({reason});
  return found;
}

bool EarlyLimits::defers(const Node& node) const {
  const bool reshapes = node.op == "Reshape" || node.op == "Squeeze" || node.op == "Unsqueeze";
  const bool passes = reshapes || (node.bodies.empty() && is_from_constants(*node.outputs.at(0)));
  has_deferred_ |= passes;
  return passes;
}

std::optional<std::string> EarlyLimits::objection(const Node& node) const {
  const auto reason = ProfileLimits::objection(node);
  return reason && !defers(node) ? reason : std::nullopt;
}

std::optional<DType> EarlyLimits::lacking_type(const Node& node) const {
  const auto dtype = ProfileLimits::lacking_type(node);
  return dtype && !defers(node) ? dtype : std::nullopt;
}

Audit::Audit(Model& model) : model_(model) {
  const auto keep = [&](const Node& node) { nodes_.push_back(node); };
  for_each_node(model.graph, keep);
  for (const Function& function : model.functions) for_each_node(function.graph, keep);
  opset::raise(model);
  Facts any_sizes({}, {});
  LoopSurvey survey(model, any_sizes);
  survey.visit(model.graph);
  for (Function& function : model.functions) survey.visit(function.graph);
}

Objections Audit::objections(const Profile& profile) const {
  const int opset = model_.opsets.contains("") ? model_.opsets.at("") : profile.last_opset;
  Objections found;
  if (opset < profile.first_opset || opset > profile.last_opset)
    found.push_back({fmt::format("it takes opsets {} to {}, and the file has {}",
                                 profile.first_opset, profile.last_opset, opset)});
  if (profile.ir_version && model_.ir_version > *profile.ir_version)
    found.push_back({fmt::format("it takes IR versions up to {}, and the file has {}",
                                 *profile.ir_version, model_.ir_version)});
  if (!model_.functions.empty() && profile.is_particular())
    found.push_back({"the file has functions of its own"});
  const ProfileLimits limits(profile, opset);
  found = found + limits.to_ports(model_.graph);
  for (const Node& node : nodes_) {
    found = std::move(found) + limits.to_node(node);
    if (profile.guesses_batch && moves_batch(node))
      found.push_back({"it may move the batch off the first axis", true, "", &node});
  }
  return found;
}

}  // namespace onnxport::targets
