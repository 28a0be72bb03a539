#include "opset/opset.h"

#include "ops/propagate.h"
#include "ops/schema.h"
#include "opset/calls.h"
#include "opset/conversion.h"
#include "passes/passes.h"
#include "passes/simplify.h"

namespace onnxport::opset {
namespace {

/// The body of a Loop or a Scan need not declare the types of its inputs.
void pass_element_types_in(const Node& node) {
  if ((node.op != "Loop" && node.op != "Scan") || !node.bodies.contains("body")) return;
  const std::vector<Value*>& inputs = node.bodies.at("body").inputs;
  for (size_t i = 0; i < inputs.size() && inputs.size() == node.inputs.size(); ++i)
    if (inputs[i]->type.dtype == DType::Unknown && node.inputs[i] != nullptr)
      inputs[i]->type.dtype = node.inputs[i]->type.dtype;
}

class Mover {
 public:
  Mover(Model& model, Facts& facts, const Opsets& opsets, int target,
        const Limits* limits = nullptr)
      : context_{model, facts, opsets.contains("") ? opsets.at("") : target, limits},
        target_(target),
        any_sizes_({}, facts.point()),
        propagator_(model, any_sizes_) {}

  /// Nodes with no form in the target stay as they are.
  void move(Graph& graph) {
    std::vector<Node*> nodes;
    nodes.reserve(graph.nodes.size());
    for (Node* node : graph.nodes) {
      pass_element_types_in(*node);
      for (auto& [name, body] : node->bodies) move(body);
      for (Node* each : moved(*node)) nodes.push_back(each);
    }
    graph.nodes = std::move(nodes);
  }

  const Lowered& done() const { return done_; }

  Error refusal() {
    Error error("unsupported-opset", "{} no exact form in opset {}",
                done_.failures.size() == 1 ? "1 node has"
                                           : fmt::format("{} nodes have", done_.failures.size()),
                target_);
    for (const auto& [node, reason] : done_.failures) error.note(node->label() + ": " + reason);
    error.at(*done_.failures[0].node->where);
    for (int opset = target_ + 1; opset <= newest_opset(); ++opset)
      if (works_in(opset))
        return error.help(fmt::format("the lowest opset that works is {}", opset));
    for (int opset = target_ - 1; opset >= kOldest; --opset)
      if (works_in(opset))
        return error.help(fmt::format("the highest opset that works is {}", opset));
    return error;
  }

 private:
  std::vector<Node*> moved(Node& node) {
    if (!node.domain.empty()) return {&node};
    // A formula may have given a shape to an input that had none.
    if (!std::ranges::all_of(node.outputs, [](const Value* y) { return y->type.ranked; }))
      propagator_.infer_types(node);
    try {
      const std::string op = node.op;
      std::vector<Node*> nodes = convert(context_, node, target_);
      if (nodes != std::vector{&node}) ++done_.rebuilt[op];
      return nodes;
    } catch (const Error& error) {
      done_.failures.push_back({&node, error.what()});
      return {&node};
    }
  }

  bool works_in(int opset) {
    return std::ranges::all_of(done_.failures, [&](const Failure& failure) {
      return has_form(context_, *failure.node, opset);
    });
  }

  Context context_;
  int target_;
  Facts any_sizes_;
  Propagator propagator_;
  Lowered done_;
};

/// A function's body knows neither types nor the attributes of its callers. Where it cannot do
/// without them, it takes the place of each call.
void move_functions(Model& model, Facts& facts, int target) {
  std::vector<const Function*> stuck;
  for (Function& function : model.functions) {
    Mover mover(model, facts, function.opsets, target);
    mover.move(function.graph);
    if (!mover.done().failures.empty()) stuck.push_back(&function);
    if (function.opsets.contains("")) function.opsets[""] = target;
  }
  if (stuck.empty()) return;
  inline_calls(model, stuck);
  raise(model);
  simplify(model, facts, {.opset = target});
}

}  // namespace

void check_version(int64_t opset) {
  if (opset < kOldest || opset > newest_opset())
    throw Error("unsupported-opset", "onnxport cannot write opset {}", opset)
        .help(fmt::format("ask for an opset from {} to {}", kOldest, newest_opset()))
        .usage();
}

void raise(Model& model) {
  if (!model.opsets.contains("")) return;
  Facts nothing({}, {});
  Context context{model, nothing, model.opsets.at("")};
  Propagator propagator(model, nothing);
  for_each_node(model.graph, [&](Node& node) {
    if (!node.domain.empty()) return;
    convert_if_free(context, node, kOpset);
    // Clip, Pad and Softmax of older opsets move only if the type of their input is known.
    if (context.source < 13) propagator.infer_types(node);
  });
}

void lower(Model& model, Facts& facts, int target) {
  move_functions(model, facts, target);
  Mover mover(model, facts, model.opsets, target);
  mover.move(model.graph);
  if (!mover.done().failures.empty()) throw mover.refusal();
  if (!mover.done().rebuilt.empty()) remove_dead_nodes(model);
  model.opsets[""] = target;
}

Lowered lower_within(Model& model, Facts& facts, int target, const Limits& limits) {
  Mover mover(model, facts, model.opsets, target, &limits);
  mover.move(model.graph);
  if (!mover.done().failures.empty()) return mover.done();
  remove_dead_nodes(model);
  model.opsets[""] = target;
  return mover.done();
}

}  // namespace onnxport::opset
