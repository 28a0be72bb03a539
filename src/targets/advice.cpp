// What a user can do about nodes that have no form on the target.
#include "opset/conversion.h"
#include "opset/copier.h"
#include "targets/catalog.h"
#include "targets/loop_survey.h"
#include "targets/properties.h"
#include "targets/steps.h"

namespace onnxport::targets {
namespace {

constexpr size_t kMostTried = 16;

template <typename Limits = ProfileLimits>
bool has_form(Model& model, Facts& facts, const Profile& profile, int opset, Node& node) {
  const Limits limits(profile, opset);
  opset::Context context{model, facts, model.opsets.at(""), &limits};
  return opset::has_form(context, node, opset);
}

/// The node as it would be at one size, which is that of `point` wherever that has one.
Node& at_fixed_sizes(Model& model, const Node& node, const Point& point) {
  constexpr int64_t kSomeSize = 8;
  const auto fixed = [&](Expr e) {
    return substitute(e, [&](Expr s) {
      return point.has(s) && !is_anonymous(s) ? point.value(s) : Expr(kSomeSize);
    });
  };
  opset::Copier copier(model);
  for (Value* x : node.inputs) {
    if (x == nullptr || x->constant) continue;
    TensorType type = x->type;
    type.shape = mapped(type.shape, fixed);
    const auto number = [&](Expr e) { return fixed(e).number(); };
    copier.map(x, x->elements
                      ? model.add_constant(Tensor::of(type.dtype, point.integers(type.shape),
                                                      mapped(*x->elements, number)))
                      : model.add_value(type));
  }
  Node& copy = *copier.copy(node);
  for (Value* y : copy.outputs)
    if (!std::ranges::any_of(y->type.shape, is_anonymous) || node.op != "NonZero")
      y->type.shape = mapped(y->type.shape, fixed);
  return copy;
}

bool works_at_fixed_sizes(Model& model, Facts& facts, const Profile& profile, int opset,
                          const Node& node) {
  const auto follows_from_sizes = [](const Value* x) { return x == nullptr || is_from_sizes(*x); };
  if (node.op == "If") return follows_from_sizes(node.inputs.at(0));
  if (is_whole_loop(node)) {
    const Graph& body = node.bodies.at("body");
    const Node* test = body.outputs[0]->producer;
    const bool passes_it_on =
        test != nullptr && test->op == "Identity" && test->inputs[0] == body.inputs[1];
    return follows_from_sizes(node.inputs[0]) && follows_from_sizes(node.inputs[1]) &&
           (node.inputs[1] == nullptr || body.outputs[0] == body.inputs[1] || passes_it_on ||
            follows_from_sizes(body.outputs[0]));
  }
  try {
    return has_form<EarlyLimits>(model, facts, profile, opset,
                                 at_fixed_sizes(model, node, facts.point()));
  } catch (const Error&) {
    return false;
  }
}

/// Later versions of the same runtime, then the other runtimes with ONNX Runtime last.
std::vector<Target> by_nearness(const Profile& profile) {
  std::vector<Target> later, others;
  bool is_past = false;
  for (const Target& each : shipped_targets()) {
    if (family_of(*each) == family_of(profile)) {
      if (is_past) later.push_back(each);
    } else if (each->name == "onnxruntime") {
      others.push_back(each);
    }
    is_past |= each->name == profile.name;
  }
  return later + others;
}

}  // namespace

std::string advice(Model& model, Facts& facts, const Profile& profile, int opset,
                   const std::vector<opset::Failure>& failures) {
  const auto all = [&](const auto& works) {
    return std::ranges::all_of(part(failures, 0, kMostTried),
                               [&](const opset::Failure& failure) { return works(*failure.node); });
  };
  std::vector<std::string> ways;
  const bool is_open = !std::ranges::all_of(model.graph.inputs, is_fixed, &Value::type);
  if (is_open &&
      all([&](Node& node) { return works_at_fixed_sizes(model, facts, profile, opset, node); })) {
    const std::string sizes = facts.point().str();
    ways.push_back("give the inputs fixed sizes" + (sizes.empty() ? "" : ", such as " + sizes));
  }
  for (int other = opset + 1; other <= profile.last_opset; ++other)
    if (all([&](Node& node) { return has_form(model, facts, profile, other, node); })) {
      ways.push_back(fmt::format("ask for opset {}", other));
      break;
    }
  for (const Target& other : by_nearness(profile)) {
    const int its_opset =
        std::clamp(other->opset.value_or(kOpset), other->first_opset, other->last_opset);
    if (all([&](Node& node) { return has_form(model, facts, *other, its_opset, node); })) {
      ways.push_back(fmt::format("use the target `{}`", other->name));
      break;
    }
  }
  return join(ways, ", or ");
}

}  // namespace onnxport::targets
