#include "opset/rewrite.h"

#include "ops/rules.h"
#include "ops/schema.h"
#include "opset/limits.h"

namespace onnxport::opset {

Value* Context::constant(const Tensor& tensor) {
  if (tensor.numel() > kMostElements) return model.add_constant(tensor);
  const size_t hash = tensor.hash();
  for (auto [entry, end] = small_constants.equal_range(hash); entry != end; ++entry)
    if (*entry->second->constant == tensor) return entry->second;
  return small_constants.emplace(hash, model.add_constant(tensor))->second;
}

void refuse(const std::string& reason) { throw Error("unsupported-opset", "{}", reason); }

void need(bool holds, const std::string& reason) {
  if (!holds) refuse(reason);
}

Val typed(const std::string& op, const Vals& inputs, Attributes attributes,
          const TensorType& type) {
  return Builder::current().typed_node(op, inputs, std::move(attributes), {type})->outputs[0];
}

Vals FormulaBuilder::node(const std::string& op, const Vals& inputs, Attributes attributes,
                          size_t results) {
  // As expressions, sizes would be computed in float64, which many runtimes lack.
  if (op == "Cast" && inputs[0]->elements && !inputs[0]->constant)
    if (const auto to = static_cast<DType>(std::get<int64_t>(attributes.at("to"))); is_float(to))
      return {typed(op, inputs, std::move(attributes), {to, inputs[0].shape()})};
  if (std::ranges::all_of(inputs, [](Val x) { return !x || x->type.ranked; }))
    return Builder::node(op, inputs, std::move(attributes), results);
  const DType dtype = infer({op, inputs, attributes, results}).at(0).dtype;
  return {typed(op, inputs, std::move(attributes), TensorType::unknown(dtype))};
}

Rewrite::Rewrite(Context& context, Node& node)
    : node(node), context_(context), builder_(context.model, facts_), sizes_(builder_) {
  builder_.locate(node.where);
}

bool Rewrite::wants(size_t output) const {
  return output < node.outputs.size() && !node.outputs[output]->omitted;
}

bool Rewrite::may_loop() const { return !has_limits() || context_.limits->runs_loops(); }

Val Rewrite::operand(size_t i) {
  if (i >= node.inputs.size() || node.inputs[i] == nullptr) return {};
  Value* real = node.inputs[i];
  Value*& stand_in = stand_ins_[real];
  if (stand_in != nullptr) return stand_in;
  stand_in = real->constant ? builder_.constant(*real->constant).get()
                            : context_.model.add_value(real->type);
  placed_[stand_in] = real;
  for (int64_t axis = 0; axis < std::ssize(stand_in->type.shape); ++axis) {
    Dim& size = stand_in->type.shape[axis];
    if (size.is_constant()) continue;
    const auto [entry, is_new] = own_sizes_.try_emplace(size);
    if (is_new) {
      entry->second = size_at(shape_of(stand_in), axis);
      model_sizes_[entry->second] = size;
    }
    size = entry->second;
  }
  return stand_in;
}

Val Rewrite::any_rank(size_t i) {
  const Val x = operand(i);
  if (x && x.dtype() == DType::Unknown)
    refuse(fmt::format("the element type of its input {} is not known", i));
  return x;
}

Val Rewrite::input(size_t i) {
  const Val x = any_rank(i);
  if (x && !x->type.ranked) refuse(fmt::format("the rank of its input {} is not known", i));
  return x;
}

Vals Rewrite::operands() {
  return mapped(iota(0, std::ssize(node.inputs)), [&](int64_t i) { return operand(i); });
}

std::optional<Ints> Rewrite::integers(size_t i) const {
  if (i >= node.inputs.size() || node.inputs[i] == nullptr) return std::nullopt;
  const auto& constant = node.inputs[i]->constant;
  return constant ? std::optional(constant->integers()) : std::nullopt;
}

const Attribute& Rewrite::stated(const std::string& key) const {
  if (has(key)) return node.attributes.at(key);
  const OpSchema::AttributeSpec* spec = find_schema(node)->attribute(key);
  if (spec == nullptr || !spec->default_value) refuse("it lacks the attribute `" + key + "`");
  return *spec->default_value;
}

Val Rewrite::shape_of(Val x) {
  const Dim rank = x->type.ranked ? Dim(x.rank()) : context_.model.unknown_size();
  return typed("Shape", {x}, {}, {DType::Int64, {rank}});
}

Dim Rewrite::size_at(Val vector, int64_t position) {
  const Dim size = context_.model.unknown_size();
  sizes_.define(size, vector.dim(0) == 1
                          ? vector
                          : typed("Gather", {vector, ints({position})}, {}, {DType::Int64, {1}}));
  return size;
}

Val Rewrite::opaque(const std::string& op, const Vals& inputs, Attributes attributes, DType dtype,
                    std::optional<int64_t> rank) {
  const Val y = typed(op, inputs, std::move(attributes), TensorType::unknown(dtype));
  if (!rank || y->type.ranked) return y;
  y->type = {dtype, Dims(*rank)};
  for (const int64_t axis : iota(0, *rank)) y->type.shape[axis] = size_at(shape_of(y), axis);
  return y;
}

Dims Rewrite::sizes_in(Val x) {
  x = cast(x, DType::Int64);
  if (x->elements) return *x->elements;
  need(x.numel().is_constant(), "the length of one of its lists is not known");
  const Val vector = reshape(x, {x.numel()});
  return mapped(iota(0, x.numel().integer()), [&](int64_t i) { return size_at(vector, i); });
}

Dims Rewrite::integers_in(Val x) {
  if (x->elements) return *x->elements;
  // Symbols are never negative. The bound leaves room to add sizes without overflow, also on a
  // runtime that objects to large numbers because it computes in 32 bits.
  int64_t far = int64_t{1} << 60;
  Value* probe = context_.constant(Tensor::of(DType::Int64, {}, Ints{far}));
  if (has_limits() && context_.limits->objection({.op = "Sub", .inputs = {probe, probe}}))
    far = int64_t{1} << 30;
  x = cast(x, DType::Int64);
  Dims numbers = sizes_in(elementwise("Clip", {x, 0, far}));
  const Dims below = sizes_in(-elementwise("Clip", {x, -far, 0}));
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = numbers[i] - below[i];
  return numbers;
}

Vals Rewrite::loop(Dim count, const Vals& initial, const Pass& pass) {
  Model& model = context_.model;
  const auto types = mapped(initial, [](Val x) { return x->type; });
  const auto ports = std::vector<TensorType>{{DType::Int64, {}}, {DType::Bool, {}}} + types;
  Graph body{.inputs = mapped(ports, [&](const auto& type) { return model.add_value(type); })};
  const Vals results = pass(body.inputs[0], Vals(body.inputs.begin() + 2, body.inputs.end()));
  body.outputs = mapped(results, &Val::get);
  const auto stacks = mapped(part(results, 1 + std::ssize(initial)), [&](Val slice) {
    return TensorType{slice.dtype(), Dims{count} + slice.shape()};
  });
  const Vals inputs = Vals{scalar(count, DType::Int64), scalar(1, DType::Bool)} + initial;
  Node* built = model.add_node("Loop", mapped(inputs, &Val::get), {}, types + stacks, node.where);
  built->bodies["body"] = std::move(body);
  return {built->outputs.begin(), built->outputs.end()};
}

Vals Rewrite::again(const Vals& inputs) {
  const auto unknown = [](const Value* y) { return TensorType::unknown(y->type.dtype); };
  Node* built = context_.model.add_node(node.op, mapped(inputs, &Val::get), node.attributes,
                                        mapped(node.outputs, unknown), node.where);
  built->opset = node.opset;
  for (size_t i = 0; i < node.outputs.size(); ++i) built->outputs[i]->omitted = !wants(i);
  return {built->outputs.begin(), built->outputs.end()};
}

Vals Rewrite::with_inputs(const Vals& inputs) {
  const auto is_free = [&](Val x) { return !x || x->constant || placed_.contains(x.get()); };
  if (!std::ranges::all_of(inputs, is_free)) return again(inputs);
  node.inputs = mapped(inputs, [&](Val x) { return place(x); });
  return {};
}

Expr Rewrite::restated(Expr e) const {
  if (const auto found = model_sizes_.find(e); found != model_sizes_.end()) return found->second;
  if (e.args().empty()) return e;
  return rebuild(e, mapped(e.args(), [&](Expr arg) { return restated(arg); }));
}

Value* Rewrite::place(Val value) {
  if (!value) return nullptr;
  if (const auto found = placed_.find(value.get()); found != placed_.end()) return found->second;
  if (value->producer != nullptr) {
    place(*value->producer);
    return value.get();
  }
  Value* real =
      value->constant ? context_.constant(*value->constant) : place(sizes_.tensor_of(*value.get()));
  return placed_[value.get()] = real;
}

/// What depends on the inputs of a loop's body goes into that body.
void Rewrite::place(Node& built) {
  Graph* loop = nullptr;
  const auto settle = [&](Value* value, Graph* home) {
    for (Dim& size : value->type.shape) size = restated(size);
    placed_[value] = value;
    if (home != nullptr) loop_of_[value] = home;
  };
  for (Value*& input : built.inputs) {
    input = place(input);
    if (loop_of_.contains(input)) loop = loop_of_.at(input);
  }
  for (auto& [name, body] : built.bodies) {
    for (Value* input : body.inputs) settle(input, &body);
    for (Value*& output : body.outputs) {
      output = place(output);
      if (output->producer != nullptr && loop_of_.contains(output)) continue;
      body.nodes.push_back(
          context_.model.add_node("Identity", {output}, {}, {output->type}, node.where));
      output = body.nodes.back()->outputs[0];
    }
  }
  for (Value* output : built.outputs) settle(output, loop);
  (loop != nullptr ? loop->nodes : nodes_).push_back(&built);
}

std::vector<Node*> Rewrite::finish(const Vals& results) {
  std::vector<Value*> values(node.outputs.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (!wants(i)) continue;
    need(i < results.size() && results[i], fmt::format("it has no formula for its output {}", i));
    values[i] = place(results[i]);
  }
  Graph built{.nodes = nodes_};
  for (size_t i = 0; i < values.size(); ++i) {
    Value *value = values[i], *output = node.outputs[i];
    if (value == nullptr) continue;
    if (!contains(built.nodes, value->producer) || contains(node.outputs, value)) {
      built.nodes.push_back(
          context_.model.add_node("Identity", {value}, {}, {value->type}, node.where));
      value = built.nodes.back()->outputs[0];
    }
    if (!output->type.ranked && value->type.ranked) output->type = value->type;
    output->producer = value->producer;
    std::ranges::replace(output->producer->outputs, value, output);
    std::ranges::replace(values, value, output);
    for_each_node(built, [&](Node& each) { std::ranges::replace(each.inputs, value, output); });
    // Runtimes report a failure by the node's name, which is how a guard explains itself.
    if (i == 0) output->producer->name = node.name, output->producer->extras = node.extras;
  }
  return built.nodes;
}

}  // namespace onnxport::opset
