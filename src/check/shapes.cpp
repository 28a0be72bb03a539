// Running the shape rules over a file, and holding what it declares against them.
#include <unordered_set>

#include "check/checks.h"
#include "check/nodes.h"
#include "onnx/declarations.h"
#include "ops/schema.h"
#include "ops/shape_fault.h"
#include "ops/survey.h"
#include "opset/opset.h"

namespace onnxport::check {
namespace {

constexpr size_t kNodesBetweenInterrupts = 4096;

bool contradicts(const Declaration& declared, const TensorType& type) {
  if (!declared.other_type.empty()) return type.dtype != DType::Unknown;
  if (declared.dtype != DType::Unknown && type.dtype != DType::Unknown &&
      declared.dtype != type.dtype)
    return true;
  const auto fits = [](const Declaration::Axis& axis, Dim size) {
    return !axis.size || !size.is_constant() || size == *axis.size;
  };
  return declared.shape && type.ranked && !std::ranges::equal(*declared.shape, type.shape, fits);
}

class ShapeCheck : public Survey {
 public:
  ShapeCheck(Model& model, Facts& facts, const Interrupt& interrupt, Findings& found)
      : Survey(model, facts), interrupt_(interrupt), found_(found) {}

  void visit(Graph& graph) override {
    const size_t earlier = found_.size();
    for (Value* input : graph.inputs) trust_declaration(*input);
    Survey::visit(graph);
    for (size_t i = 0; i < graph.ports.size(); ++i)
      if (graph.ports[i].declared != graph.outputs[i]->declared)
        compare(*graph.outputs[i], graph.ports[i].declared.get());
    // A branch may be written for other shapes than those that lead past it.
    if (never_taken_.contains(&graph))
      found_.erase(found_.begin() + static_cast<int64_t>(earlier), found_.end());
  }

  void visit(Node& node) override {
    if (++visited_ % kNodesBetweenInterrupts == 0) interrupt_();
    note_branch_not_taken(node);
    Survey::visit(node);
    const bool is_sound = check_rule(node) && check_branches(node);
    for (Value* result : node.outputs) {
      // What follows a fault is unknown, so that one cause makes one problem.
      if (!is_sound) result->type = TensorType::unknown(result->type.dtype);
      compare(*result, result->declared.get());
      if (is_sound) trust_declaration(*result);
    }
  }

 private:
  void note_branch_not_taken(const Node& node) {
    if (node.op != "If" || find_schema(node) == nullptr) return;
    read_constants(node);
    const auto& condition = node.inputs[0]->elements;
    if (condition && condition->size() == 1 && condition->front().is_constant())
      never_taken_.insert(
          &node.bodies.at(condition->front().is_true() ? "else_branch" : "then_branch"));
  }

  void trust_declaration(Value& value) {
    if (!value.type.ranked && value.declared && value.declared->shape)
      value.type = {value.type.dtype, enforced_type(*value.declared, model()).shape};
  }

  bool check_rule(const Node& node) {
    try {
      apply_strict_rule(node);
      return true;
    } catch (const ShapeFault& fault) {
      found_.push_back({Error("wrong-shape", "{} cannot run: {}", node.label(), fault.what())
                            .note("it reads " + operands_of(node)),
                        &node});
      return false;
    }
  }

  bool check_branches(const Node& node) {
    if (node.op != "If" || find_schema(node) == nullptr) return true;
    const auto &yes = node.bodies.at("then_branch").outputs,
               &no = node.bodies.at("else_branch").outputs;
    for (size_t i = 0; i < yes.size(); ++i) {
      const DType a = yes[i]->type.dtype, b = no[i]->type.dtype;
      if (a == b || a == DType::Unknown || b == DType::Unknown) continue;
      found_.push_back({Error("wrong-type", "{} gives {} in one branch and {} in the other",
                              node.label(), name_of(a), name_of(b)),
                        &node});
      return false;
    }
    return true;
  }

  void compare(const Value& value, const Declaration* declared) {
    if (declared == nullptr || !contradicts(*declared, value.type)) return;
    found_.push_back(
        {Error("wrong-declaration", "`{}` is declared as {}, but {} {}", value.name,
               declared->other_type.empty() ? shown_type(*declared).str() : "no tensor",
               value.producer != nullptr ? value.producer->label() + " gives" : "it is",
               type_of(value)),
         value.producer});
  }

  const Interrupt& interrupt_;
  Findings& found_;
  std::unordered_set<const Graph*> never_taken_;
  size_t visited_ = 0;
};

/// Makes a node one that no rule knows.
void disguise(Node& node) {
  node.domain = "faulty";
  node.opset = 0;
}

}  // namespace

void check_shapes(Model& model, const Interrupt& interrupt, Findings& found) {
  std::unordered_set<const Node*> faulty;
  for (const Finding& finding : found) faulty.insert(finding.node);
  const auto leave_out = [&](Node& node) {
    if (faulty.contains(&node)) disguise(node);
  };
  for_each_node(model.graph, leave_out);
  for (const Function& function : model.functions) for_each_node(function.graph, leave_out);
  opset::raise(model);
  Facts any_sizes({}, {});
  ShapeCheck check(model, any_sizes, interrupt, found);
  check.visit(model.graph);
  for (Function& function : model.functions) check.visit(function.graph);
}

}  // namespace onnxport::check
