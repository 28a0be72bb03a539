#include "trace/entry.h"

#include <unordered_set>
#include <utility>

#include "ops/open.h"
#include "ops/ops.h"
#include "ops/size_nodes.h"

namespace onnxport {
namespace {

/// An axis as it is at run time, which need not be what was declared.
Dim actual_size(const Signature& signature, size_t input, size_t axis) {
  return Expr::symbol(fmt::format("{}.shape[{}]", signature.inputs[input].name, axis));
}

class Entry {
 public:
  Entry(Capture& capture, const Signature& signature)
      : capture_(capture),
        signature_(signature),
        graph_(capture.model->graph),
        builder_(*capture.model, *capture.facts),
        sizes_(builder_) {}

  void build() {
    if (!graph_.nodes.empty()) builder_.locate(graph_.nodes[0]->where);
    read_sizes();
    std::vector<Value*> needed;
    if (!checks_.empty()) needed.push_back(tie_in(guard()));
    for_each_node(graph_, [&](Node& node) {
      builder_.locate(node.where);
      for (Value*& input : node.inputs) {
        if (input == nullptr || input->producer != nullptr || input->constant || !input->elements)
          continue;
        input = sizes_.tensor_of(*input).get();
        needed.push_back(input);
      }
    });
    graph_.nodes = nodes_behind(needed) + graph_.nodes;
  }

 private:
  Val typed(const std::string& op, const Vals& inputs, Attributes attributes,
            const TensorType& type) {
    return builder_.typed_node(op, inputs, std::move(attributes), {type})->outputs[0];
  }

  void check(Cond cond, const std::string& text) {
    if (cond.is_true()) return;
    checks_.push_back(cond);
    texts_.push_back(text);
  }

  void read_sizes() {
    for (size_t input = 0; input < graph_.inputs.size(); ++input) {
      const Dims& shape = graph_.inputs[input]->type.shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis].is_constant()) continue;
        const Dim actual = actual_size(signature_, input, axis);
        const auto start = static_cast<int64_t>(axis);
        sizes_.define(actual, typed("Shape", {graph_.inputs[input]},
                                    {{"start", start}, {"end", start + 1}}, {DType::Int64, {1}}));
        const bool is_origin =
            std::ranges::any_of(signature_.origins, [&](const SizeOrigin& origin) {
              return origin.input == input && origin.axis == axis && origin.factor == 1;
            });
        if (!is_origin)
          check(eq(actual, shape[axis]), fmt::format("{} == {}", actual.str(), shape[axis].str()));
      }
    }
    for (const SizeOrigin& origin : signature_.origins) {
      const Dim size = floor_div(actual_size(signature_, origin.input, origin.axis) - origin.rest,
                                 origin.factor);
      sizes_.define(origin.symbol, sizes_.vector_of(size));
      check(ge(size, 0), origin.symbol.str() + " >= 0");
    }
    for (const Cond cond : capture_.guarded + mapped(capture_.requirements, &Requirement::whole))
      check(cond, cond.str());
  }

  Val guard() {
    return typed(kCheck, {sizes_.vector_of(all_of(checks_))},
                 {{"text", "the inputs must meet: " + join(texts_, "; ")}}, {DType::Int64, {}});
  }

  /// Makes a live tensor wait for `zero`: an input if one is read, so that the guard fails first.
  /// Returns the last value of the guard that stands before the graph's own nodes.
  Value* tie_in(Val zero) {
    std::unordered_set<const Value*> read;
    for (const Node* node : graph_.nodes) read.insert(node->inputs.begin(), node->inputs.end());
    const auto input =
        std::ranges::find_if(graph_.inputs, [&](const Value* x) { return read.contains(x); });
    Value* live = input != graph_.inputs.end() ? *input : graph_.outputs[0];
    const DType dtype = live->type.dtype;
    const Val same_type =
        dtype == DType::Int64
            ? zero
            : typed("Cast", {zero}, {{"to", static_cast<int64_t>(dtype)}}, {dtype, {}});
    Value* tied = typed(tying_operator(dtype), {live, same_type}, {}, live->type).get();
    if (input != graph_.inputs.end()) {
      for_each_node(graph_, [&](Node& node) { std::ranges::replace(node.inputs, live, tied); });
      return tied;
    }
    tied->name = std::exchange(live->name, "");
    graph_.outputs[0] = tied;
    graph_.nodes.push_back(tied->producer);
    return same_type.get();
  }

  static std::vector<Node*> nodes_behind(std::vector<Value*> values) {
    std::map<size_t, Node*> found;
    while (!values.empty()) {
      Node* node = values.back() != nullptr ? values.back()->producer : nullptr;
      values.pop_back();
      if (node != nullptr && found.emplace(node->id, node).second)
        values.insert(values.end(), node->inputs.begin(), node->inputs.end());
    }
    return mapped(found, [](const auto& entry) { return entry.second; });
  }

  Capture& capture_;
  const Signature& signature_;
  Graph& graph_;
  Builder builder_;
  SizeNodes sizes_;
  std::vector<Cond> checks_;
  std::vector<std::string> texts_;
};

/// A zero that cannot be computed when the check fails. Runtimes print the failing node's name, and
/// optimizers keep this form.
std::vector<Node*> spelled_out(Model& model, Node& check) {
  const auto constant = [&](const Ints& numbers) {
    return model.add_constant(Tensor::of(DType::Int64, {std::ssize(numbers)}, numbers));
  };
  Node* length = model.add_node("Where", {check.inputs[0], constant({2}), constant({3})}, {},
                                {{DType::Int64, {1}}}, check.where);
  Node* zeros = model.add_node("Expand", {constant({0, 0}), length->outputs[0]}, {},
                               {{DType::Int64, {2}}}, check.where);
  zeros->name = check.attribute<std::string>("text", "");
  check.op = "ReduceSum";
  check.inputs = zeros->outputs;
  check.attributes = {{"keepdims", int64_t{0}}};
  return {length, zeros, &check};
}

void spell_out_checks(Model& model) {
  for_each_graph(model.graph, [&](Graph& graph) {
    for (Node* node : std::exchange(graph.nodes, {}))
      for (Node* part : node->op == kCheck ? spelled_out(model, *node) : std::vector{node})
        graph.nodes.push_back(part);
  });
}

}  // namespace

// Subtracting keeps -0.0, which adding would not.
const char* tying_operator(DType dtype) { return dtype == DType::Bool ? "Xor" : "Sub"; }

void add_entry(Capture& capture, const Signature& signature) {
  capture.requirements = capture.facts->essential_requirements();
  capture.guarded = capture.facts->relied_on();
  Entry(capture, signature).build();
  spell_out_checks(*capture.model);
}

}  // namespace onnxport
