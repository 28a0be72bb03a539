// Changing types as a plan says, with a cast wherever two meet.
#include "half/draft.h"
#include "half/kinds.h"
#include "half/plan.h"
#include "onnx/writable.h"

namespace onnxport::half {
namespace {

constexpr DType kFull = DType::Float32, kHalf = DType::Float16;

class Rewriter {
 public:
  Rewriter(Model& model, const Plan& plan, Weights& weights)
      : model_(model),
        plan_(plan),
        weights_(weights),
        was_full_(model.value_count()),
        depths_(model.value_count()) {}

  void run(bool half_ports) {
    for (Value* input : model_.graph.inputs)
      if (half_ports && is_halved_input(input)) narrow(input);
    rewrite(model_.graph, half_ports ? kHalf : kFull);
  }

 private:
  void narrow(Value* value) {
    was_full_[value->id] = true;
    value->type.dtype = kHalf;
    value->elements.reset();
  }

  /// `value` in this type, if it was float32. A value is cast once, in the graph that makes it.
  Value* as(DType dtype, Value* value) {
    if (value == nullptr || value->type.dtype == dtype || !(is_full(value) || was_full_[value->id]))
      return value;
    Value*& twin = twins_[value];
    if (twin != nullptr) return twin;
    if (!value->constant)
      return twin = append_cast(model_, *open_[depths_[value->id]], value, dtype);
    twin = model_.add_constant(weights_[value].half);
    twin->name = value->name;
    return twin;
  }

  /// A weight for a node in float32, which runtimes widen once as they load the file.
  Value* stored_in_half(Value* weight) {
    Value*& widened = widened_[weight];
    if (widened == nullptr) widened = append_cast(model_, *open_[0], as(kHalf, weight), kFull);
    return widened;
  }

  void make_half(Node& node) {
    for (size_t i = 0; i < node.inputs.size(); ++i)
      if (node.op != "Cast")
        node.inputs[i] = as(is_operand(node, i) ? kHalf : kFull, node.inputs[i]);
    for (Value* result : node.outputs)
      if (result->type.dtype == kFull) narrow(result);
    if (node.op == "Cast") node.attributes["to"] = static_cast<int64_t>(kHalf);
    if (node.op == "ConstantOfShape") {
      const Tensor zero = Tensor::of(kFull, {1}, Ints{0});
      node.attributes.insert_or_assign(
          "value", Tensor::of(kHalf, {1}, node.attribute("value", zero).numbers()));
    }
  }

  void rewrite(Node& node) {
    const bool planned = is_planned_[node.id];
    for (auto& [key, body] : node.bodies) rewrite(body, kFull);
    if (planned && plan_[node.id].kept == Reason::None) return make_half(node);
    if (work_of(node) == Work::Reading) return;
    for (Value*& input : node.inputs) {
      const bool may_round = planned && !plan_[node.id].exact_weights && is_weight(input);
      input = may_round && weights_[input].fits ? stored_in_half(input) : as(kFull, input);
    }
  }

  void rewrite(Graph& graph, DType results) {
    std::vector<Node*> nodes;
    const size_t depth = open_.size();
    open_.push_back(&nodes);
    for (const Value* input : graph.inputs) depths_[input->id] = depth;
    for (Node* node : graph.nodes) {
      rewrite(*node);
      nodes.push_back(node);
      for (const Value* result : node->outputs) depths_[result->id] = depth;
    }
    for (Value*& output : graph.outputs) output = as(results, output);
    open_.pop_back();
    graph.nodes = std::move(nodes);
  }

  /// Asked before any type changes.
  static std::vector<bool> planned_nodes(const Model& model) {
    std::vector<bool> planned(model.node_count());
    walk(model.graph, [&](const Node& node) { planned[node.id] = is_planned(node); });
    return planned;
  }

  Model& model_;
  const Plan& plan_;
  Weights& weights_;
  std::vector<bool> is_planned_ = planned_nodes(model_);
  std::vector<bool> was_full_;
  std::vector<size_t> depths_;             // of the graph that makes each value
  std::vector<std::vector<Node*>*> open_;  // the nodes so far of the graphs around this one
  std::unordered_map<const Value*, Value*> twins_, widened_;
};

}  // namespace

bool is_halved_input(const Value* input) {
  return is_full(input) && input->fallback == nullptr && input->sparse == nullptr;
}

std::unique_ptr<Model> apply(const Model& model, const Plan& plan, Weights& weights,
                             bool half_ports) {
  std::unique_ptr<Model> copy = copy_of(model);
  Rewriter(*copy, plan, weights).run(half_ports);
  make_writable(*copy);
  return copy;
}

}  // namespace onnxport::half
