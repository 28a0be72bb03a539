// Freeing a batch. Knowing where the samples lie in every tensor proves that each one is computed
// from itself alone, by the operators that the source applies to it.
#include "edit/freeing.h"
#include "edit/samples.h"
#include "ops/inference.h"

namespace onnxport::edit {
namespace {

/// The axis is `outer` runs, each of which has an equal share for every sample in turn.
struct Lane {
  int64_t axis = 0;
  Dim outer = 1;
};

bool is_same_along(const Value& value, int64_t axis) {
  const Dims& shape = value.type.shape;
  if (shape[axis] == 1) return true;
  if (value.constant && is_plain(value.type.dtype)) {
    const auto repeats = [&](const auto& numbers) {
      const int64_t step = product(part(shape, axis + 1)).integer(), size = shape[axis].integer();
      for (int64_t i = 0; i < std::ssize(numbers); ++i)
        if (i / step % size != 0 && numbers[i] != numbers[i - step]) return false;
      return true;
    };
    return is_float(value.type.dtype) ? repeats(value.constant->numbers())
                                      : repeats(value.constant->integers());
  }
  const Node* node = value.producer;
  if (node == nullptr || node->op != "Expand")
    return node != nullptr && node->op == "ConstantOfShape";
  const Val x = node->inputs[0];
  const int64_t own_axis = axis + x.rank() - std::ssize(shape);
  return x->type.ranked && (own_axis < 0 || x.dim(own_axis) == 1);
}

class BatchFreeing : public Freeing {
 public:
  using Freeing::Freeing;

  void run() override {
    const Graph& graph = model().graph;
    for (const auto& [input, axis] : freed_.axes)
      if (!lanes_.try_emplace(graph.inputs[input], Lane{axis}).second)
        throw Error("frozen-size", "`{}` cannot have its samples on two axes",
                    graph.inputs[input]->name);
    Freeing::run();
    freed_.output_axes = mapped(graph.outputs, [&](const Value* output) -> std::optional<int64_t> {
      if (!is_touched(output)) return std::nullopt;
      if (!lanes_.contains(output) || lanes_.at(output).outer != 1)
        refuse(*output->producer, "gives an output that is not one result for each sample");
      return lanes_.at(output).axis;
    });
  }

 private:
  void repair(Node& node) override {
    const auto batched =
        std::ranges::find_if(node.inputs, [&](Value* input) { return lanes_.contains(input); });
    if (batched == node.inputs.end()) return;
    Value* x = *batched;
    if (node.op == "Reshape" && x == node.inputs[0]) return repair_reshape(node);
    if (node.op == "Expand" || node.op == "Resize") return repair_sizes(node, x);
    const int64_t from_back = Val(x).rank() - lanes_.at(x).axis;
    for (size_t i = 0; i < node.inputs.size(); ++i)
      if (is_elementwise(node) || node.op == "Concat" || (is_recurrent(node) && (i == 5 || i == 6)))
        spread(node, i, from_back, x);
  }

  /// Where the samples lie if their tensor is given `old_shape` with them on `axis`.
  std::optional<Lane> lane_after_reshape(Value* x, const Dims& old_shape, int64_t axis) const {
    const Lane lane = lanes_.at(x);
    const Dim runs = product(part(x->type.shape, 0, lane.axis)) * lane.outer;
    const auto outer = exact_quotient(runs, product(part(old_shape, 0, axis)));
    if (!outer || !exact_quotient(old_shape[axis], *outer * freed_.old)) return std::nullopt;
    return Lane{axis, *outer};
  }

  // With one sample, several axes may do. Each keeps the samples apart, so a poor choice can only
  // end in a refusal.
  void repair_reshape(Node& node) {
    Dims shape = old_result(node);
    if (varies(*node.inputs[1]->elements)) return;
    Ints axes = iota(0, std::ssize(shape));
    std::erase_if(axes,
                  [&](int64_t axis) { return !lane_after_reshape(node.inputs[0], shape, axis); });
    if (axes.empty()) refuse(node, "leaves no axis for the samples");
    const auto own =
        std::ranges::find_if(axes, [&](int64_t at) { return shape[at] == freed_.old; });
    if (own != axes.end()) {
      axes = {*own};
    } else if (axes.size() > 1 && axes.back() + 1 == std::ssize(shape)) {
      axes.pop_back();  // the last axis holds features
    }
    shape[axes.back()] = floor_div(shape[axes.back()], freed_.old) * size_;
    make_give(node, shape);
  }

  void repair_sizes(Node& node, Value* x) {
    const bool expands = node.op == "Expand";
    const size_t position = expands ? 1 : 3;
    if (!is_current(node) || position >= node.inputs.size() || node.attributes.contains("axes"))
      return;
    Value* sizes = node.inputs[position];
    if (sizes == nullptr || !sizes->elements) return;
    const int64_t axis = lanes_.at(x).axis;
    const int64_t entry = axis + std::ssize(*sizes->elements) - Val(x).rank();
    if (entry < 0 || (*sizes->elements)[entry] != at_old(Val(x).dim(axis))) return;
    if (expands && (*sizes->elements)[entry] == 1) return;
    node.inputs[position] = with_entry(sizes, entry, measure(x, axis));
    note_repair(node);
  }

  /// Gives every sample of `x` an input that the source has once for each of its own, all alike.
  void spread(Node& node, size_t position, int64_t from_back, Value* x) {
    Value* value = node.inputs[position];
    if (value == nullptr || is_touched(value) || Val(value).rank() < from_back) return;
    const int64_t axis = Val(value).rank() - from_back;
    const Dim size = Val(value).dim(axis);
    if (size != at_old(Val(x).dim(-from_back)) || !is_same_along(*value, axis)) return;
    if (is_elementwise(node) && size == 1) return;
    if (size != 1) value = add("Gather", {value, list({0})}, {{"axis", axis}});
    if (!is_elementwise(node)) {
      Value* ones = list(Ints(Val(value).rank(), 1));
      value = add("Expand", {value, with_entry(ones, axis, measure(x, lanes_.at(x).axis))});
    }
    node.inputs[position] = value;
    note_repair(node);
  }

  static bool takes_sizes_at(const Node& node, size_t input) {
    if (node.op == "Reshape" || node.op == "Expand") return input == 1;
    return (node.op == "ConstantOfShape" && input == 0) || (node.op == "Resize" && input == 3);
  }

  void follow(Node& node) override {
    std::vector<Value*> batched;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Value* input = node.inputs[i];
      if (!is_touched(input) || (input->elements && takes_sizes_at(node, i))) continue;
      if (!lanes_.contains(input)) refuse(node, "computes with the number of samples");
      if (!keeps_apart(node, i, lanes_.at(input).axis))
        refuse(node, "may let one sample affect another");
      batched.push_back(input);
    }
    for (Value* result : node.outputs)
      if (result->type.ranked) lanes_[result] = lane_of(node, *result, batched);
  }

  Lane lane_of(const Node& node, const Value& result, const std::vector<Value*>& batched) const {
    const Dims& shape = result.type.shape;
    Ints axes = iota(0, std::ssize(shape));
    std::erase_if(axes, [&](int64_t axis) { return !varies(shape[axis]); });
    if (axes.size() != 1) refuse(node, "works along the axis of the samples");
    if (!exact_quotient(shape[axes[0]], size_)) refuse(node, "works along the axis of the samples");
    if (batched.empty()) return {axes[0]};  // it repeats one thing along that axis
    if (node.op == "Reshape" || node.op == "Flatten") {
      const auto lane = lane_after_reshape(batched[0], at_old(shape), axes[0]);
      if (!lane) refuse(node, "mixes the samples");
      return *lane;
    }
    const Dim outer = lanes_.at(batched[0]).outer;
    for (Value* input : batched)
      if (const Lane lane = lanes_.at(input);
          lane.outer != outer || Val(input).dim(lane.axis) != shape[axes[0]])
        refuse(node, "works along the axis of the samples");
    return {axes[0], outer};
  }

  std::unordered_map<const Value*, Lane> lanes_;
};

}  // namespace

void free_batch(Model& model, Facts& facts, FreedSize& size) {
  BatchFreeing(model, facts, size).run();
}

}  // namespace onnxport::edit
