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
    if (node.op == "Expand" && is_current(node) && node.inputs[1]->elements) {
      const Dims target = *node.inputs[1]->elements;
      for (const int64_t entry : iota(0, std::ssize(target)))
        if (varies(target[entry])) keep_one(node, 0, std::ssize(target) - entry, target[entry]);
    }
    const auto batched =
        std::ranges::find_if(node.inputs, [&](Value* input) { return lanes_.contains(input); });
    if (batched == node.inputs.end()) return;
    Value* x = *batched;
    if (node.op == "Unsqueeze" && lanes_.at(x).outer != 1) restore_reshape(node);
    if (node.op == "Reshape" && x == node.inputs[0]) return repair_reshape(node);
    if (node.op == "Gather") return repair_flat_gather(node);
    if (node.op == "Expand" || node.op == "Resize") return repair_sizes(node, x);
    for (size_t i = 0; i < node.inputs.size(); ++i)
      if (is_elementwise(node) || node.op == "Concat" || (is_recurrent(node) && (i == 5 || i == 6)))
        spread(node, i, x);
  }

  /// With one sample, the Reshape that gives the samples an axis again may have become this.
  void restore_reshape(Node& unsqueeze) {
    infer_types(unsqueeze);
    const auto sizes = fixed(at_old(unsqueeze.outputs[0]->type.shape));
    if (freed_.old != 1 || !is_current(unsqueeze) || !sizes || sizes->empty()) return;
    unsqueeze.op = "Reshape";
    unsqueeze.opset = kOpset;
    unsqueeze.inputs[1] = list(*sizes);
  }

  /// Where the samples lie if their tensor is given `old_shape` with them on `axis`.
  std::optional<Lane> lane_after_reshape(Value* x, const Dims& old_shape, int64_t axis) const {
    const auto outer = exact_quotient(runs_in(x), product(part(old_shape, 0, axis)));
    if (!outer || !exact_quotient(old_shape[axis], *outer * freed_.old)) return std::nullopt;
    return Lane{axis, *outer};
  }

  /// How many times the samples take turns in the elements of `x`.
  Dim runs_in(Value* x) const {
    return product(part(x->type.shape, 0, lanes_.at(x).axis)) * lanes_.at(x).outer;
  }

  // With one sample, several axes may do. Each keeps the samples apart, so a poor choice can only
  // end in a refusal.
  void repair_reshape(Node& node) {
    Dims shape = old_result(node);
    if (varies(*node.inputs[1]->elements)) return;
    Ints axes = iota(0, std::ssize(shape));
    std::erase_if(axes, [&](int64_t at) { return !lane_after_reshape(node.inputs[0], shape, at); });
    if (axes.empty()) refuse(node, "leaves no axis for the samples");
    const auto own =
        std::ranges::find_if(axes, [&](int64_t at) { return shape[at] == freed_.old; });
    const int64_t unit = std::ranges::find(shape, Dim(1)) - shape.begin();
    if (own != axes.end()) {
      axes = {*own};
    } else if (freed_.old == 1 && unit + 1 < std::ssize(shape) && move_samples(node, shape, unit)) {
      axes = {unit};
    } else if (axes.size() > 1 && axes.back() + 1 == std::ssize(shape)) {
      axes.pop_back();  // the last axis holds features
    }
    shape[axes.back()] = floor_div(shape[axes.back()], freed_.old) * size_;
    make_give(node, shape);
  }

  /// Simplifiers make a Reshape of a Transpose that moves only an axis of 1. This undoes that.
  bool move_samples(Node& reshape, const Dims& old_shape, int64_t axis) {
    Value* x = reshape.inputs[0];
    const auto sizes = fixed(old_shape);
    if (!sizes || !runs_in(x).is_constant() || contains(*sizes, 0)) return false;
    const int64_t all = product(old_shape).integer(), from = runs_in(x).integer(),
                  to = product(part(old_shape, 0, axis)).integer();
    Value* samples = measure(model().graph.inputs[freed_.axes[0].first], freed_.axes[0].second);
    const auto swap_first_axes = [&](const Ints& shape, int64_t samples_at) {
      x = add("Reshape", {x, with_entry(list(shape), samples_at, samples)});
      x = add("Transpose", {x}, {{"perm", Ints{1, 0, 2}}});
    };
    if (from != 1) swap_first_axes({from, 1, all / from}, 1);
    if (to != 1) swap_first_axes({1, to, all / to}, 0);
    reshape.inputs = {x, list(*sizes)};
    return true;
  }

  /// `x[arange(1), i]` is exported as a Gather from `x` with its first axes merged. Each sample
  /// then gets its own rows.
  void repair_flat_gather(Node& node) {
    const Val x = node.inputs[0], indices = node.inputs[1];
    if (freed_.old != 1 || !is_current(node) || node.attribute<int64_t>("axis", 0) != 0 ||
        !lanes_.contains(x.get()) || runs_in(x.get()) != 1 || lanes_.at(x.get()).axis != 0 ||
        is_touched(indices.get()) || indices.rank() == 0 || indices.dim(0) != 1)
      return;
    const auto rows = fixed(at_old(x.shape()));
    if (!rows || rows->front() < 2) return;
    node.inputs = {
        add("Reshape", {x.get(), list(Ints{1} + *rows)}),
        add("Gather", {indices.get(), constant(Tensor::of(DType::Int64, {}, Ints{0})).get()})};
    node.attributes["axis"] = int64_t{1};
    note_repair(node);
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

  /// Cuts an input down to one sample's, if the source has it for each of its own and all alike.
  /// Returns whether it is now that.
  bool keep_one(Node& node, size_t position, int64_t from_back, Dim samples) {
    const Val value = node.inputs[position];
    if (!value || is_touched(value.get()) || value.rank() < from_back) return false;
    const int64_t axis = value.rank() - from_back;
    if (value.dim(axis) != at_old(samples) || !is_same_along(*value.get(), axis)) return false;
    if (value.dim(axis) == 1) return true;
    node.inputs[position] = add("Gather", {value.get(), list({0})}, {{"axis", axis}});
    note_repair(node);
    return true;
  }

  /// Gives such an input to every sample of `x`.
  void spread(Node& node, size_t position, Value* x) {
    const int64_t axis = lanes_.at(x).axis, from_back = Val(x).rank() - axis;
    if (!keep_one(node, position, from_back, Val(x).dim(axis)) || is_elementwise(node)) return;
    const int64_t rank = Val(node.inputs[position]).rank();
    Value* sizes = with_entry(list(Ints(rank, 1)), rank - from_back, measure(x, axis));
    node.inputs[position] = add("Expand", {node.inputs[position], sizes});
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
    if (axes.size() != 1 || !exact_quotient(shape[axes[0]], size_))
      refuse(node, "works along the axis of the samples");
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
