#include "half/probes.h"

#include "half/draft.h"
#include "half/kinds.h"

namespace onnxport::half {
namespace {

using Values = std::vector<Value*>;

/// Whether the result has the very elements of the first input.
bool only_rearranges(const Node& node) {
  static const std::vector<std::string_view> kOps = {"Flatten", "Identity",  "Reshape",
                                                     "Squeeze", "Transpose", "Unsqueeze"};
  return contains(kOps, node.op) && work_of(node) == Work::Moving;
}

class Prober {
 public:
  explicit Prober(Model& model)
      : places(model.value_count(), -1), model_(model), waiting_(model.value_count()) {}

  /// Gives the vector of the peaks in `graph`, which are the places from the next free one on.
  Value* probe(Graph& graph) {
    const int64_t first = count_;
    std::vector<Node*> nodes;
    // It is never empty, and has a node of its own.
    Values parts = {unmeasured(1)};
    ++count_;
    const auto measure = [&](const Values& values) {
      for (Value* value : values)
        if (is_full(value) && value->id < places.size()) parts.push_back(peak_of(value, nodes));
    };
    measure(graph.inputs);
    for (Node* node : graph.nodes) {
      const int64_t same = only_rearranges(*node) ? places[node->inputs[0]->id] : -1;
      const bool has_bodies = work_of(*node) == Work::Control;
      for (Value*& input : node->inputs)
        if (input != nullptr && waiting_[input->id] != nullptr) input = waiting_[input->id];
      if (has_bodies) parts.push_back(node->op == "If" ? probe_sides(*node) : probe_passes(*node));
      nodes.push_back(node);
      if (same >= 0) {
        places[node->outputs[0]->id] = same;
      } else {
        measure(node->outputs);
      }
    }
    graph.nodes = std::move(nodes);
    return joined(graph, parts, count_ - first);
  }

  Ints places;

 private:
  static TensorType vector_type(int64_t length) { return {DType::Float32, {length}}; }

  Value* unmeasured(int64_t length) {
    return model_.add_constant(Tensor::of(DType::Float32, {length}, Ints(length, -1)));
  }

  Value* joined(Graph& graph, const Values& parts, int64_t length) {
    return append(model_, graph.nodes, "Concat", parts, vector_type(length), {{"axis", 0}});
  }

  Value* peak_of(Value* x, std::vector<Node*>& nodes) {
    const auto add = [&](std::string op, Values inputs, DType dtype, Attributes attributes = {}) {
      return append(model_, nodes, std::move(op), std::move(inputs), TensorType::unknown(dtype),
                    std::move(attributes));
    };
    constexpr DType kFloat = DType::Float32, kInt = DType::Int64;
    Value* peak = add("ReduceMax", {add("Abs", {x}, kFloat)}, kFloat, {{"keepdims", 0}});
    // Readers wait for the peak. A runtime could otherwise measure last, and hold every value.
    Value* zero = append_cast(model_, nodes, add("Less", {peak, peak}, DType::Bool), kInt);
    Value* shape = add("Add", {add("Shape", {x}, kInt), zero}, kInt);
    waiting_[x->id] = append(model_, nodes, "Reshape", {x, shape}, x->type);
    places[x->id] = count_++;
    return add("Reshape", {peak, one_}, kFloat);
  }

  Value* add_result(Node& node, size_t position, int64_t length) {
    Value* result = model_.add_value(vector_type(length));
    result->producer = &node;
    node.outputs.insert(node.outputs.begin() + position, result);
    return result;
  }

  Value* probe_sides(Node& node) {
    Graph &a = node.bodies.at("then_branch"), &b = node.bodies.at("else_branch");
    const int64_t first = count_;
    Value* in_a = probe(a);
    const int64_t middle = count_;
    Value* in_b = probe(b);
    a.outputs.push_back(joined(a, {in_a, unmeasured(count_ - middle)}, count_ - first));
    b.outputs.push_back(joined(b, {unmeasured(middle - first), in_b}, count_ - first));
    a.ports.clear();
    b.ports.clear();
    return add_result(node, node.outputs.size(), count_ - first);
  }

  Value* probe_passes(Node& node) {
    Graph& body = node.bodies.at("body");
    const int64_t first = count_;
    Value* now = probe(body);
    Value* before = model_.add_value(now->type);
    node.inputs.insert(node.inputs.begin() + 2, unmeasured(count_ - first));
    body.inputs.insert(body.inputs.begin() + 2, before);
    body.outputs.insert(body.outputs.begin() + 1,
                        append(model_, body.nodes, "Max", {before, now}, now->type));
    body.ports.clear();
    return add_result(node, 0, count_ - first);
  }

  Model& model_;
  Values waiting_;  // by id: the same tensor, which exists only once its peak does
  int64_t count_ = 0;
  Value* one_ = model_.add_constant(Tensor::of(DType::Int64, {1}, Ints{1}));
};

}  // namespace

void Peaks::add(double peak) {
  if (std::isnan(peak)) peak = HUGE_VAL;
  largest = std::max(largest, peak);
  if (peak > 0) smallest = std::min(smallest, peak);
}

Ints add_probes(Model& model) {
  Prober prober(model);
  Value* peaks = prober.probe(model.graph);
  std::string name = "peaks";
  while (contains(mapped(model.graph.ports, &OutputPort::name), name) ||
         contains(mapped(model.graph.inputs, &Value::name), name))
    name += '_';
  model.graph.outputs.push_back(peaks);
  model.graph.ports.push_back({name});
  return prober.places;
}

}  // namespace onnxport::half
