#include "opset/conversion.h"

#include <utility>

#include "opset/element_types.h"
#include "opset/limits.h"
#include "opset/rules.h"
#include "opset/versions.h"
#include "support/setting.h"

namespace onnxport::opset {
namespace {

using Nodes = std::vector<Node*>;

/// Formulas are made of simpler operators, so only a node with no form at all goes this deep.
constexpr int kDeepest = 12;
constexpr int kMostNestedUses = 2;
constexpr std::string_view kFormulaUses = "its formula uses";

/// What rules may change in a node.
class Snapshot {
 public:
  explicit Snapshot(Node& node)
      : node_(node),
        saved_{.op = node.op,
               .inputs = node.inputs,
               .outputs = node.outputs,
               .attributes = node.attributes,
               .opset = node.opset} {}

  void restore() const {
    node_.op = saved_.op;
    node_.inputs = saved_.inputs;
    node_.outputs = saved_.outputs;
    node_.attributes = saved_.attributes;
    node_.opset = saved_.opset;
    for (Value* output : node_.outputs) output->producer = &node_;
  }

 private:
  Node& node_;
  Node saved_;
};

bool is_current(const Node& node, int target) {
  return node.opset == target ||
         (find_schema(node) != nullptr && find_schema(node) == find_schema(node.op, target));
}

/// Rules rely on these, and a file need not be valid.
void check_inputs(const Node& node) {
  const OpSchema* schema = find_schema(node);
  if (schema == nullptr) refuse(fmt::format("opset {} has no such operator", node.opset));
  need(std::ssize(node.inputs) <= schema->max_inputs, "it has too many inputs");
  for (int i = 0; i < std::max<int>(schema->min_inputs, static_cast<int>(node.inputs.size())); ++i)
    if (i >= std::ssize(node.inputs) || node.inputs[i] == nullptr)
      need(schema->input(i)->arity == OpSchema::Arity::Optional, "it lacks an input");
  need(std::ssize(node.outputs) >= schema->min_outputs &&
           std::ssize(node.outputs) <= schema->max_outputs,
       "it has the wrong number of outputs");
}

/// The new nodes; nothing if the rule kept the node.
template <typename Function>
std::optional<Nodes> apply(Context& context, Node& node, const Function& rule) {
  Rewrite rewrite(context, node);
  try {
    const Vals results = rule(rewrite);
    return results.empty() ? std::nullopt : std::optional(rewrite.finish(results));
  } catch (const std::logic_error&) {
    refuse("its inputs have the wrong shapes");
  }
}

std::optional<Nodes> step_down(Context& context, Node& node) {
  const OpSchema& from = *find_schema(node);
  if (const Rule rule = rules().find_down(node.op, from.since))
    if (auto nodes = apply(context, node, rule)) return nodes;
  if (node.op != from.op) return std::nullopt;  // the rule has named its forerunner
  const OpSchema* to = find_schema(node.op, from.since - 1);
  if (to == nullptr || to->deprecated)
    refuse(fmt::format("{} came with opset {}", from.op, from.since));
  adapt(context, node, from, *to);
  check_counts(node, *to);
  node.opset = from.since - 1;
  return std::nullopt;
}

/// Of the changes up to opset 7, only those are followed that dropped a hint or allowed more.
bool kept_its_meaning(const OpSchema& from, const OpSchema& to) {
  const bool lost_hint = from.attribute("consumed_inputs") != nullptr && to.since == 6;
  return from.attribute("is_test") == nullptr &&
         (lost_hint || from.attribute("broadcast") != nullptr || from.op == "AveragePool");
}

std::optional<Nodes> step_up(Context& context, Node& node) {
  const std::vector<const OpSchema*> history = schema_history(node.op);
  const auto from = std::ranges::find(history, find_schema(node));
  const OpSchema& to = *from[1];
  if (to.since <= 7 && !kept_its_meaning(**from, to))
    refuse(fmt::format("{} changed its meaning in opset {}", to.op, to.since));
  adapt(context, node, **from, to);
  node.opset = to.since;
  if (const Rule rule = rules().find_up(node.op, to.since))
    if (auto nodes = apply(context, node, rule)) return nodes;
  check_counts(node, *find_schema(node));
  return std::nullopt;
}

/// Goes version by version, until the node is there or a rule has replaced it.
std::optional<Nodes> walk(Context& context, Node& node, int target) {
  while (!is_current(node, target))
    if (auto nodes = node.opset > target ? step_down(context, node) : step_up(context, node))
      return nodes;
  node.opset = target;
  return std::nullopt;
}

/// Refuses what the runtime would refuse or get wrong. A type with no kernel passes if
/// `fit_kernels` can change it exactly or, with `may_round`, at all.
void check_limits(const Context& context, const Node& node, bool may_round = false) {
  if (context.limits == nullptr) return;
  if (const auto reason = context.limits->objection(node)) refuse(*reason);
  const auto lacking = context.limits->lacking_type(node);
  if (!lacking || context.limits->is_lenient()) return;
  const TypeChanges changes = choose_types(node, *context.limits);
  const auto will_do = [&](const auto& entry) {
    return entry.second.is_exact || (may_round && entry.second.from != DType::Float64);
  };
  need(!changes.empty() && std::ranges::all_of(changes, will_do),
       fmt::format("it has no kernel for {}", name_of(*lacking)));
}

class Converter {
 public:
  Converter(Context& context, int target) : context_(context), target_(target) {}

  Nodes convert(Node& node) {
    // Other nodes may have types that the target lacks, even if their version is already right.
    const bool is_as_it_came =
        find_schema(node.op, context_.source) == find_schema(node.op, target_);
    if (depth_ == 0 && is_as_it_came && is_current(node, target_) && context_.limits == nullptr) {
      node.opset = target_;
      return {&node};
    }
    check_inputs(node);
    const Snapshot before(node);
    std::optional<Error> refusal;
    std::string excuse;
    const auto attempt = [&](const auto& route, bool may_round = false) -> std::optional<Nodes> {
      try {
        if (auto nodes = route()) return nodes;
      } catch (const Error& error) {
        // With limits, the first reason is the runtime's own objection, and the next says why no
        // formula would do.
        if (context_.limits == nullptr || !refusal)
          refusal = error;
        else if (!may_round && !excuse.starts_with(kFormulaUses))
          excuse = error.what();
      }
      before.restore();
      return std::nullopt;
    };
    if (auto nodes = attempt([&] { return directly(node, false); })) return *nodes;
    if (auto nodes = attempt([&] { return widened(node); })) return *nodes;
    for (const Rule formula : rules().formulas(node.op))
      if (auto nodes = attempt([&] { return by_formula(node, formula); })) return *nodes;
    if (context_.limits != nullptr)
      if (auto nodes = attempt([&] { return directly(node, true); }, true)) return *nodes;
    if (depth_ > 0 && excuse.starts_with(kFormulaUses)) refuse(excuse);
    if (depth_ == 0 && !excuse.empty()) refusal->diagnostic.message += ", and " + excuse;
    throw Error(*refusal);
  }

 private:
  using Use = std::pair<std::string, Rule>;

  std::optional<Nodes> directly(Node& node, bool may_round) {
    if (const auto nodes = walk(context_, node, target_)) return convert_all(*nodes);
    check_element_types(node, *find_schema(node));
    check_limits(context_, node, may_round);
    return Nodes{&node};
  }

  std::optional<Nodes> widened(Node& node) {
    const OpSchema* schema = find_schema(node.op, target_);
    if (schema == nullptr) return std::nullopt;
    const auto nodes = apply(context_, node, [&](Rewrite& n) { return in_wider_type(n, *schema); });
    return nodes ? std::optional(convert_all(*nodes)) : std::nullopt;
  }

  /// A formula gives nothing where it is of no use.
  std::optional<Nodes> by_formula(Node& node, Rule formula) {
    const Use use{node.op, formula};
    if (std::ranges::count(in_use_, use) == kMostNestedUses) return std::nullopt;
    // A runtime also objects to old forms, which formulas are not written for.
    if (context_.limits != nullptr && node.opset < kOpset)
      if (const auto raised = walk(context_, node, kOpset)) return convert_all(*raised);
    const auto nodes = apply(context_, node, formula);
    if (!nodes) return std::nullopt;
    const Setting uses(in_use_, in_use_ + std::vector{use});
    return convert_all(*nodes);
  }

  Nodes convert_all(const Nodes& nodes) {
    need(depth_ < kDeepest, "it cannot be built from older operators");
    const Setting deeper(depth_, depth_ + 1);
    Nodes converted;
    for (Node* node : nodes) {
      for (auto& [name, body] : node->bodies) body.nodes = convert_all(body.nodes);
      try {
        for (Node* each : convert(*node)) converted.push_back(each);
      } catch (const Error& error) {
        if (error.diagnostic.message.starts_with(kFormulaUses)) throw;
        refuse(fmt::format("{} {}: {}", kFormulaUses, node->op, error.what()));
      }
    }
    return converted;
  }

  Context& context_;
  int target_;
  int depth_ = 0;
  std::vector<Use> in_use_;  // the formulas that the present node is part of
};

}  // namespace

Nodes convert(Context& context, Node& node, int target) {
  return Converter(context, target).convert(node);
}

bool has_form(Context& context, Node& node, int target) {
  const Snapshot before(node);
  try {
    convert(context, node, target);
  } catch (const Error&) {
    return false;
  }
  before.restore();
  return true;
}

bool is_native(Context& context, Node& node, int target) {
  const Snapshot before(node);
  bool fits = false;
  try {
    check_inputs(node);
    if (!walk(context, node, target)) check_limits(context, node), fits = true;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it does not fit
  }
  before.restore();
  return fits;
}

void convert_if_free(Context& context, Node& node, int target) {
  if (is_current(node, target)) {
    node.opset = target;
    return;
  }
  const Snapshot before(node);
  const int home = node.opset;
  try {
    check_inputs(node);
    if (!walk(context, node, target)) {
      const Snapshot moved(node);
      if (!walk(context, node, home)) return moved.restore();
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the node stays in its own opset
  }
  before.restore();
}

}  // namespace onnxport::opset
