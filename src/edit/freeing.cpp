#include "edit/freeing.h"

#include <utility>

#include "onnx/declarations.h"
#include "ops/inference.h"

namespace onnxport::edit {

std::optional<Dim> exact_quotient(Dim a, Dim b) {
  if (a == b) return 1;
  if (b == 0) return std::nullopt;
  const Dim quotient = floor_div(a, b);
  return quotient * b == a ? std::optional(quotient) : std::nullopt;
}

void Freeing::run() {
  Graph& graph = model().graph;
  for (const auto& [input, axis] : freed_.axes) touched_.insert(graph.inputs[input]);
  for (Node* node : std::exchange(graph.nodes, {})) {
    stem_ = node->name.empty() && !node->outputs.empty() ? node->outputs[0]->name : node->name;
    place(*node);
  }
  declare_anew();
}

bool Freeing::reads_size(const Node& node) const {
  const auto any_touched = [&](const std::vector<Value*>& values) {
    return std::ranges::any_of(values, [&](const Value* value) { return is_touched(value); });
  };
  return any_touched(node.inputs) || std::ranges::any_of(node.bodies, [&](const auto& entry) {
           const Graph& body = entry.second;
           return any_touched(body.outputs) ||
                  std::ranges::any_of(body.nodes, [&](Node* inner) { return reads_size(*inner); });
         });
}

void Freeing::place(Node& node) {
  const bool is_affected = reads_size(node);
  if (is_affected) {
    if (!node.bodies.empty() || !node.domain.empty() || node.outputs.empty())
      refuse(node, "hides what it does with that size");
    read_constants(node);
    repair(node);
  }
  is_pinned_ = false;
  visit(node);
  model().graph.nodes.push_back(&node);
  if (!is_affected) return;
  if (is_pinned_) refuse(node, fmt::format("needs it to be {}", freed_.old));
  Value* result = node.outputs[0];
  if (result->elements) {  // arithmetic on sizes, which is followed exactly
    if (varies(*result->elements)) touched_.insert(result);
    return;
  }
  if (!result->type.ranked) refuse(node, "gives a shape that onnxport cannot work out");
  follow(node);
  touched_.insert(node.outputs.begin(), node.outputs.end());
}

void Freeing::declare_anew() {
  Graph& graph = model().graph;
  for (const Node* node : graph.nodes)
    for (Value* result : node->outputs)
      if (is_touched(result)) result->declared = nullptr;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Value* output = graph.outputs[i];
    if (!is_touched(output)) continue;
    Declaration declaration = *graph.ports[i].declared;
    declaration.shape = declaration_of({.type = output->type}).shape;
    graph.ports[i].declared = std::make_shared<const Declaration>(std::move(declaration));
  }
}

// A demand that only some sizes meet, such as being even, makes the runtime fail loudly at the
// others. A batch must be free of even those.
void Freeing::require(Cond cond) {
  if (!varies(cond)) return Propagator::require(cond);
  const int64_t old = freed_.old;
  const Ints others = {old + 1, 2 * old, 4 * old};
  const auto fails_at = [&](int64_t size) { return at(cond, size).is_false(); };
  is_pinned_ |= freed_.is_batch ? std::ranges::any_of(others + Ints{1}, fails_at)
                                : std::ranges::all_of(others, fails_at);
}

Dim Freeing::broadcast_size(Dim a, Dim b) {
  if (!varies(a) && !varies(b)) return Propagator::broadcast_size(a, b);
  require(eq(a, b));
  return varies(a) ? a : b;
}

void Freeing::refuse(const Node& node, std::string_view why) const {
  const auto& [input, axis] = freed_.axes[0];
  const auto type_of = [](const Value* value) { return value ? value->type.str() : "nothing"; };
  throw Error("frozen-size", "cannot free axis {} of `{}`: {} {}", axis,
              Builder::current().model().graph.inputs[input]->name, node.label(), why)
      .note("it would read " + join(mapped(node.inputs, type_of)))
      .help("export the model again, with that size left open");
}

void Freeing::note_repair(const Node& node) {
  if (freed_.repaired.empty() || freed_.repaired.back() != node.label())
    freed_.repaired.push_back(node.label());
}

bool Freeing::varies(const Dims& dims) const {
  return std::ranges::any_of(dims, [&](Dim dim) { return varies(dim); });
}

Expr Freeing::at(Expr e, int64_t size) const {
  if (!varies(e)) return e;
  if (e == size_) return size;
  return rebuild(e, mapped(e.args(), [&](Expr arg) { return at(arg, size); }));
}

Dims Freeing::at_old(const Dims& dims) const {
  return mapped(dims, [&](Dim dim) { return at_old(dim); });
}

Dims Freeing::result_of(const Node& reshape, const Dims& from, const Dims& target) {
  Value x{.type = {DType::Unknown, from}};
  Value sizes{.type = reshape.inputs[1]->type, .elements = target};
  const Vals inputs = {&x, &sizes};
  try {
    return reshaped_by({reshape.op, inputs, reshape.attributes, 1});
  } catch (const Error&) {
    refuse(reshape, "has a target that does not fit its input");
  }
}

Dims Freeing::old_result(const Node& reshape) {
  if (!is_current(reshape) || !reshape.inputs[0]->type.ranked || !reshape.inputs[1]->elements)
    refuse(reshape, "has a target that onnxport cannot work out");
  return result_of(reshape, at_old(reshape.inputs[0]->type.shape),
                   at_old(*reshape.inputs[1]->elements));
}

Value* Freeing::multiple_of_an_axis(Value* x, Dim size) {
  for (const int64_t axis : iota(0, Val(x).rank())) {
    const Dim own = Val(x).dim(axis);
    if (const auto factor = exact_quotient(size, own); factor && factor->is_constant())
      return add("Mul", {measure(x, axis), list({factor->integer()})});
  }
  return nullptr;
}

void Freeing::make_give(Node& reshape, const Dims& shape) {
  Value* x = reshape.inputs[0];
  const Dims from = x->type.shape;
  if (result_of(reshape, from, *reshape.inputs[1]->elements) == shape) return;
  if (contains(shape, Dim(0))) refuse(reshape, "gives an empty tensor");
  std::vector<Value*> entries(shape.size());
  std::vector<size_t> open;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is_constant()) {
      entries[axis] = list({shape[axis].integer()});
    } else if (axis < from.size() && from[axis] == shape[axis]) {
      entries[axis] = list({0});
    } else {
      open.push_back(axis);
    }
  }
  for (const size_t axis : open)
    if (std::ranges::count(entries, nullptr) > 1)
      entries[axis] = multiple_of_an_axis(x, shape[axis]);
  if (std::ranges::count(entries, nullptr) > 1) refuse(reshape, "has that size in its target");
  std::ranges::replace(entries, nullptr, list({-1}));
  reshape.inputs[1] = add("Concat", entries, {{"axis", int64_t{0}}});
  reshape.attributes.erase("allowzero");
  note_repair(reshape);
}

Value* Freeing::add(const std::string& op, std::vector<Value*> inputs, Attributes attributes) {
  Node& node =
      *model().add_node(op, std::move(inputs), std::move(attributes), {TensorType::unknown()});
  node.name = stem_ + "/" + op;
  place(node);
  return node.outputs[0];
}

Value* Freeing::list(const Ints& entries) {
  return constant(Tensor::of(DType::Int64, {std::ssize(entries)}, entries)).get();
}

Value* Freeing::measure(Value* x, int64_t axis) {
  return add("Gather", {add("Shape", {x}), list({axis})});
}

Value* Freeing::with_entry(Value* sizes, int64_t position, Value* entry) {
  const int64_t count = Val(sizes).numel().integer();
  Ints picks = iota(0, count);
  picks.at(position) = count;
  return add("Gather", {add("Concat", {sizes, entry}, {{"axis", int64_t{0}}}), list(picks)});
}

void free_size(Model& model, FreedSize& size) {
  for (const auto& [position, axis] : size.axes) {
    Value& input = *model.graph.inputs[position];
    Declaration declaration = declaration_of(input);
    (*declaration.shape)[axis].size.reset();
    (*declaration.shape)[axis].label = size.label;
    input.type = enforced_type(declaration, model);
    input.declared = std::make_shared<const Declaration>(std::move(declaration));
  }
  // For this walk alone, axes with one label are as long as each other, and none is empty.
  Ranges ranges;
  Point point;
  for (Value* input : model.graph.inputs)
    for (size_t axis = 0; axis < input->type.shape.size(); ++axis) {
      Dim& dim = input->type.shape[axis];
      if (dim.is_constant()) continue;
      const std::string& label = (*input->declared->shape)[axis].label;
      if (!label.empty()) dim = Expr::symbol(label);
      ranges[dim.name()] = {};
      point.set(dim.name(), 1);
    }
  Facts facts(ranges, point);
  (size.is_batch ? free_batch : free_length)(model, facts, size);
  for (Value* input : model.graph.inputs) input->type = enforced_type(*input->declared, model);
}

}  // namespace onnxport::edit
