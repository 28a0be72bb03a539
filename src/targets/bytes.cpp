// Integers of 8 bits, on runtimes that have them only as inputs and outputs.
#include <utility>

#include "targets/steps.h"

namespace onnxport::targets {
namespace {

using Ops = std::set<std::string_view>;

/// These give in int32 what they give in 8 bits.
const Ops kSelecting = {
    "ArgMax",    "ArgMin",    "Clip",     "Concat",  "DepthToSpace",   "Equal",       "Expand",
    "Flatten",   "Gather",    "GatherND", "Greater", "GatherElements", "Identity",    "Less",
    "Max",       "Min",       "Mod",      "NonZero", "GreaterOrEqual", "LessOrEqual", "Pad",
    "ReduceMax", "ReduceMin", "Reshape",  "Shape",   "SpaceToDepth",   "Size",        "Slice",
    "Split",     "Squeeze",   "Tile",     "TopK",    "Transpose",      "Unsqueeze",   "Where"};
/// These do once the result is wrapped around.
const Ops kWrapping = {"Abs", "Add", "Cast", "Div", "Mul", "Neg", "Sub"};

bool is_byte(const Value* x) {
  return x != nullptr && (x->type.dtype == DType::UInt8 || x->type.dtype == DType::Int8);
}

class Widener {
 public:
  explicit Widener(Model& model) : model_(model) {}

  void visit(Graph& graph) {
    for (Node* node : std::exchange(graph.nodes, {})) {
      for (auto& [name, body] : node->bodies) visit(body);
      graph_ = &graph, node_ = node;
      const bool is_known = kSelecting.contains(node->op) || kWrapping.contains(node->op);
      const bool is_cast = node->op == "Cast" && node->inputs.size() == 1;
      for (Value*& x : node->inputs)
        if (is_known && is_byte(x) && (!is_cast || twins_.contains(x))) x = twin_of(x);
      graph.nodes.push_back(node);
      for (Value*& y : node->outputs)
        if (is_known && is_byte(y) && !y->omitted) y = widened_result(y);
    }
  }

 private:
  Value* add(const char* op, std::vector<Value*> inputs, DType dtype) {
    TensorType type = inputs[0]->type;
    type.dtype = dtype;
    Attributes attributes;
    if (inputs.size() == 1) attributes["to"] = static_cast<int64_t>(dtype);
    graph_->nodes.push_back(
        model_.add_node(op, std::move(inputs), attributes, {type}, node_->where));
    return graph_->nodes.back()->outputs[0];
  }

  Value* twin_of(Value* x) {
    if (twins_.contains(x)) return twins_.at(x);
    if (!x->constant) return add("Cast", {x}, DType::Int32);
    return twins_[x] = model_.add_constant(
               Tensor::of(DType::Int32, x->constant->shape(), x->constant->integers()));
  }

  /// What the node gives from now on. `y` is then cast from that, for whoever still reads it.
  Value* widened_result(Value* y) {
    const DType dtype = y->type.dtype;
    Value* given = model_.add_value({DType::Int32, y->type.shape, y->type.ranked});
    given->producer = node_;
    if (node_->op == "Cast") node_->attributes["to"] = static_cast<int64_t>(DType::Int32);
    const auto with = [&](const char* op, Value* x, int64_t number) {
      return add(op, {x, model_.add_constant(Tensor::of(DType::Int32, {}, Ints{number}))},
                 DType::Int32);
    };
    Value* twin = given;
    // The largest or the least of no numbers lies outside the 8 bits, on the same side.
    const int64_t least = dtype == DType::Int8 ? -128 : 0;
    if (node_->op == "ReduceMax") twin = with("Max", twin, least);
    if (node_->op == "ReduceMin") twin = with("Min", twin, least + 255);
    if (kWrapping.contains(node_->op) && node_->inputs.at(0)->type.dtype != DType::Bool)
      twin = least == 0 ? with("Mod", twin, 256)
                        : with("Add", with("Mod", with("Sub", twin, least), 256), least);
    twins_[y] = twin;
    y->producer = add("Cast", {twin}, dtype)->producer;
    y->producer->outputs = {y};
    return given;
  }

  Model& model_;
  Graph* graph_ = nullptr;
  Node* node_ = nullptr;
  std::unordered_map<const Value*, Value*> twins_;  // the same numbers in int32
};

}  // namespace

void widen_bytes(Model& model, const ProfileLimits& limits) {
  Node source;
  Value byte{.type = {DType::UInt8}, .producer = &source}, wide{.type = {DType::Int32}};
  if (limits.objection({.op = "Cast", .inputs = {&byte}, .outputs = {&wide}}))
    Widener(model).visit(model.graph);
}

}  // namespace onnxport::targets
