// The run-time checks that `add_entry` writes, on runtimes where they would not fail.
#include <unordered_set>
#include <utility>

#include "aten/common.h"
#include "ops/guard.h"
#include "targets/loop_survey.h"
#include "targets/properties.h"
#include "targets/provenance.h"
#include "targets/steps.h"

namespace onnxport::targets {
namespace {

/// A Reshape gives a column, since OpenVINO drops one from a vector to a vector.
void restate(Model& model, Node& guard, Guard form) {
  const Ints rest = form == Guard::Reshape ? Ints{1} : Ints{};
  const int64_t rank = 1 + std::ssize(rest);
  Node& length = *guard.inputs[1]->producer;
  for (const int64_t i : {1, 2})
    length.inputs[i] = model.add_constant(Tensor::of(DType::Int64, {rank}, Ints{1 + i} + rest));
  for (Value* x : {guard.inputs[1], guard.outputs[0]}) x->declared.reset(), x->elements.reset();
  guard.inputs[1]->type = {DType::Int64, {rank}};
  guard.outputs[0]->type = {DType::Int64, part(Dims{2, 1}, 0, rank)};
  guard.op = form == Guard::Reshape ? "Reshape" : "Expand";
  guard.attributes.clear();
}

/// Checks of values no longer fail. Instead the float tensor that waits for them becomes NaN.
class Poisoner {
 public:
  explicit Poisoner(Model& model) : model_(model) {}

  void visit(Graph& graph) {
    for (Node* node : std::exchange(graph.nodes, {})) {
      for (auto& [name, body] : node->bodies) visit(body);
      if (is_whole_loop(*node)) {
        count_failures(*node);
      } else if (is_guard(*node) && !is_from_sizes(*node->inputs[1])) {
        Value* holds = node->inputs[1]->producer->inputs[0];
        checks_.push_back({node->name, holds, counted_in(holds)});
        waits_for_[node->outputs[0]] = {checks_.size() - 1};
        node->op = "Identity";
        node->inputs.pop_back();
        node->attributes.clear();
        node->name.clear();
      } else if (node->op == "ReduceSum" || node->op == "Add" || node->op == "Cast") {
        for (const Value* x : node->inputs)
          if (waits_for_.contains(x))
            waits_for_[node->outputs[0]] = waits_for_[node->outputs[0]] + waits_for_.at(x);
      } else if (node->op == "Sub" && node->inputs.size() == 2 &&
                 waits_for_.contains(node->inputs[1]) && is_float(node->inputs[1]->type.dtype)) {
        poison(*node, graph);
      }
      graph.nodes.push_back(node);
    }
  }

  Notes notes() const {
    Notes notes;
    for (const Check& check : checks_)
      if (check.inner.empty())
        notes.push_back((check.poisons
                             ? "the target cannot make a run fail, so it computes NaN for its "
                               "first output where "
                             : "the target cannot make a run fail, and gives some result where ") +
                        check.text);
    return notes;
  }

 private:
  using Checks = std::vector<size_t>;

  struct Check {
    std::string text;
    Value* holds = nullptr;
    /// Those in a loop, for which it asks that the sum over the passes be zero.
    Checks inner;
    bool poisons = false;
  };

  Value* add(Graph& graph, const Node& near, const char* op, std::vector<Value*> inputs,
             DType result, Attributes attributes = {}) {
    graph.nodes.push_back(
        model_.add_node(op, std::move(inputs), std::move(attributes), {{result}}, near.where));
    return graph.nodes.back()->outputs[0];
  }

  Value* as_scalar(Graph& graph, const Node& near, Value* holds) {
    Value* no_axes = model_.add_constant(Tensor::of(DType::Int64, {0}, Ints{}));
    return add(graph, near, "Reshape", {holds, no_axes}, DType::Bool);
  }

  /// A loop carries the sum of its checks' zeros. Each failure now adds one to that.
  void count_failures(Node& loop) {
    Graph& body = loop.bodies.at("body");
    for (size_t i = 1; i + 1 < body.inputs.size(); ++i) {
      Value*& sum = body.outputs[i];
      if (!waits_for_.contains(sum) || sum->type.dtype != DType::Int64) continue;
      for (const size_t each : counts_[loop.outputs[i - 1]] = waits_for_.at(sum)) {
        Value* fails =
            add(body, loop, "Not", {as_scalar(body, loop, checks_[each].holds)}, DType::Bool);
        Value* count = add(body, loop, "Cast", {fails}, DType::Int64,
                           {{"to", static_cast<int64_t>(DType::Int64)}});
        sum = add(body, loop, "Add", {sum, count}, DType::Int64);
      }
    }
  }

  Checks counted_in(const Value* holds) const {
    Checks found;
    for (const Value* x : counts_.empty() ? Values{} : sources_of({holds}))
      if (counts_.contains(x)) found = std::move(found) + counts_.at(x);
    return found;
  }

  void mark(size_t check) {
    checks_[check].poisons = true;
    for (const size_t inner : checks_[check].inner) mark(inner);
  }

  void poison(Node& tie, Graph& graph) {
    const DType dtype = tie.inputs[1]->type.dtype;
    Value* nan = model_.add_constant(Tensor::of(dtype, {}, std::vector{kNaN}));
    for (const size_t i : waits_for_.at(tie.inputs[1])) {
      Value* holds = as_scalar(graph, tie, checks_[i].holds);
      tie.inputs[1] = add(graph, tie, "Where", {holds, tie.inputs[1], nan}, dtype);
      mark(i);
    }
  }

  Model& model_;
  std::vector<Check> checks_;
  std::unordered_map<const Value*, Checks> waits_for_, counts_;
};

}  // namespace

std::vector<opset::Failure> fit_guards(Model& model, Guard form, Notes& notes) {
  if (form == Guard::Nan) {
    Poisoner poisoner(model);
    poisoner.visit(model.graph);
    notes = notes + poisoner.notes();
    form = Guard::Expand;
  }
  std::vector<opset::Failure> failures;
  std::unordered_set<const Value*> zeros;
  for_each_node(model.graph, [&](Node& node) {
    const auto is_zero = [&](const Value* x) { return zeros.contains(x); };
    if (is_guard(node)) {
      if (form != Guard::None) {
        restate(model, node, form);
      } else if (is_from_sizes(*node.inputs[1])) {
        notes.push_back("the file cannot check this on the target, so its caller must: " +
                        node.name);
        zeros.insert(node.outputs[0]);
      } else {
        failures.push_back({&node, "it cannot make a run fail on values that the model rejects"});
      }
    } else if (zeros.empty() || node.inputs.empty()) {
      return;
    } else if ((node.op == "ReduceSum" || node.op == "Cast") && is_zero(node.inputs[0])) {
      zeros.insert(node.outputs[0]);
    } else if ((node.op == "Sub" || node.op == "Xor") && is_zero(node.inputs.back())) {
      node.op = "Identity";
      node.inputs.pop_back();
    }
  });
  return failures;
}

}  // namespace onnxport::targets
