// Ifs, on runtimes that also work out the shapes of the side that is not taken.
#include <unordered_set>

#include "ops/survey.h"
#include "opset/copier.h"
#include "targets/properties.h"
#include "targets/provenance.h"
#include "targets/steps.h"

namespace onnxport::targets {
namespace {

/// What nodes demand of their sizes, beyond what is known.
class Demands : public Survey {
 public:
  using Survey::Survey;

  std::vector<Cond> of(const Graph& side) {
    Graph copy = opset::Copier(model()).copy(side);
    found_.clear();
    visit(copy);
    return found_;
  }

  /// A captured graph has types, but no longer knows the elements of its sizes.
  void find_elements(Node& node) {
    read_constants(node);
    if (!node.outputs.empty() && !node.outputs[0]->elements) infer_elements(node);
  }

  void require(Cond cond) override {
    if (!facts().holds_in_ranges(cond)) found_.push_back(cond);
  }

  Dim broadcast_size(Dim a, Dim b) override {
    require(eq(a, b));
    return Survey::broadcast_size(a, b);
  }

 private:
  std::vector<Cond> found_;
};

/// What the side reads from the graphs around it.
std::vector<Value*> outer_values(Graph& side) {
  std::unordered_set<const Value*> seen = {nullptr};
  std::vector<Value*> read;
  for_each_graph(side, [&](Graph& graph) {
    seen.insert(graph.inputs.begin(), graph.inputs.end());
    for (const Node* node : graph.nodes) {
      seen.insert(node->outputs.begin(), node->outputs.end());
      read.insert(read.end(), node->inputs.begin(), node->inputs.end());
    }
  });
  std::erase_if(read, [&](const Value* x) { return !seen.insert(x).second || x->constant; });
  return read;
}

/// While a side is idle, it reads tensors and sizes that stand for one point where it is valid.
class IdleSides {
 public:
  IdleSides(Model& model, Facts& facts) : model_(model), facts_(facts), demands_(model, facts) {}

  void visit(Graph& graph) {
    for (Node* node : graph.nodes) {
      demands_.find_elements(*node);
      for (auto& [name, body] : node->bodies) visit(body);
      node_ = node;
      if (node->op == "If" && node->inputs.size() == 1 && node->inputs[0] != nullptr &&
          is_from_sizes(*node->inputs[0]))
        for (auto& [name, body] : node->bodies) protect(body, name == "then_branch");
    }
  }

 private:
  /// The side stays as it is if no such point is found.
  void protect(Graph& side, bool is_then) {
    std::vector<Cond> wanted = demands_.of(side);
    const std::vector<Value*> read = outer_values(side);
    if (wanted.empty() || !are_understood(side, read)) return;
    if (const auto& cond = node_->inputs[0]->elements; cond && cond->size() == 1)
      wanted.push_back(is_then ? truth(cond->front()) : !truth(cond->front()));
    Point near = facts_.point();
    for (const Value* x : read)
      for (const Expr e : x->type.shape + x->elements.value_or(Dims{}))
        for (const Expr symbol : e.symbols())
          if (!near.has(symbol)) near.set(symbol.name(), 1);
    for (const Value* x : read)
      for (const Dim size : x->type.shape) wanted.push_back(ge(size, size.is_constant() ? 0 : 1));
    const Solution found = facts_.find(all_of(wanted), near);
    if (found.status != Solution::Status::Found) return;
    for (const auto& [name, size] : found.point.sizes()) near.set(name, size);
    nodes_.clear();
    for (Value* x : read)
      if (Value* safe = stand_in(x, near, is_then); safe != x)
        for_each_node(side, [&](Node& node) { std::ranges::replace(node.inputs, x, safe); });
    side.nodes = nodes_ + side.nodes;
  }

  static bool are_understood(const Graph& side, const std::vector<Value*>& read) {
    Values shaping;
    for_each_node(side, [&](Node& node) { shaping = std::move(shaping) + shaping_inputs(node); });
    shaping = sources_of(shaping);
    return std::ranges::all_of(read, [&](const Value* x) {
      return x->type.ranked && (is_plain(x->type.dtype) || x->type.dtype == DType::Bool) &&
             (x->elements || !contains(shaping, x));
    });
  }

  Value* stand_in(Value* x, const Point& point, bool is_then) {
    const Ints shape = point.integers(x->type.shape);
    const auto if_taken = [&](Value* taken, Value* idle) {
      Value* no_axes = model_.add_constant(Tensor::of(DType::Int64, {0}, Ints{}));
      Value* cond = node_->inputs[0];
      if (!cond->type.shape.empty()) cond = add("Reshape", {cond, no_axes}, {DType::Bool});
      return add("Where", {cond, is_then ? taken : idle, is_then ? idle : taken}, taken->type);
    };
    if (x->elements) {
      // ONNX Runtime has no Where for bool.
      const DType dtype = x->type.dtype, wide = dtype == DType::Bool ? DType::Int64 : dtype;
      const auto numbers = mapped(*x->elements, [&](Expr e) { return point.value(e).number(); });
      return cast(if_taken(cast(x, wide), model_.add_constant(Tensor::of(wide, shape, numbers))),
                  dtype);
    }
    // An idle side is not run, so its indices may lie outside. A Pad here would crash TensorRT.
    Value* y = x;
    for (const int64_t axis : iota(0, std::ssize(shape))) {
      if (x->type.shape[axis].is_constant()) continue;
      Value* all = add("Shape", {x}, {DType::Int64, {std::ssize(shape)}});
      Value* size =
          if_taken(add("Gather", {all, number(axis)}, {DType::Int64}), number(shape[axis]));
      TensorType type = y->type;
      type.shape[axis] = size->elements ? size->elements->front() : model_.unknown_size();
      Value* positions =
          add("Range", {number(0), size, number(1)}, {DType::Int64, {type.shape[axis]}});
      y = add("Gather", {y, positions}, type, {{"axis", axis}});
    }
    return y;
  }

  Value* add(const char* op, std::vector<Value*> inputs, const TensorType& type,
             Attributes attributes = {}) {
    Node* node =
        model_.add_node(op, std::move(inputs), std::move(attributes), {type}, node_->where);
    demands_.find_elements(*nodes_.emplace_back(node));
    return node->outputs[0];
  }

  Value* cast(Value* x, DType to) {
    if (x->type.dtype == to) return x;
    return add("Cast", {x}, {to, x->type.shape}, {{"to", static_cast<int64_t>(to)}});
  }

  Value* number(int64_t n) { return model_.add_constant(Tensor::of(DType::Int64, {}, Ints{n})); }

  Model& model_;
  Facts& facts_;
  Demands demands_;
  Node* node_ = nullptr;
  std::vector<Node*> nodes_;  // for the start of a side
};

}  // namespace

void protect_idle_sides(Model& model, Facts& facts) { IdleSides(model, facts).visit(model.graph); }

}  // namespace onnxport::targets
