#include "onnx/graph_reader.h"

#include <utility>

#include "onnx/attributes.h"
#include "onnx/declarations.h"
#include "support/ordering.h"

namespace onnxport {
namespace {

constexpr size_t kNodesBetweenInterrupts = 4096;
constexpr int64_t kLongestCycleShown = 6;
/// Each one costs a walk through the graph.
constexpr int kMostCycles = 32;

/// The tensor that a Constant node with this one attribute gives, if it is dense.
std::optional<Tensor> constant_from(const std::string& name, const Attribute& attribute) {
  using Floats = std::vector<double>;
  using Strings = std::vector<std::string>;
  if (const auto* tensor = std::get_if<Tensor>(&attribute); tensor && name == "value")
    return *tensor;
  if (const auto* one = std::get_if<int64_t>(&attribute); one && name == "value_int")
    return Tensor::of(DType::Int64, {}, Ints{*one});
  if (const auto* list = std::get_if<Ints>(&attribute); list && name == "value_ints")
    return Tensor::of(DType::Int64, {std::ssize(*list)}, *list);
  if (const auto* one = std::get_if<double>(&attribute); one && name == "value_float")
    return Tensor::of(DType::Float32, {}, Floats{*one});
  if (const auto* list = std::get_if<Floats>(&attribute); list && name == "value_floats")
    return Tensor::of(DType::Float32, {std::ssize(*list)}, *list);
  if (const auto* one = std::get_if<std::string>(&attribute); one && name == "value_string")
    return Tensor::of_strings({}, {*one});
  if (const auto* list = std::get_if<Strings>(&attribute); list && name == "value_strings")
    return Tensor::of_strings({std::ssize(*list)}, *list);
  return std::nullopt;
}

void declare_as(Value& value, const std::shared_ptr<const Declaration>& declared) {
  if (declared == nullptr || value.constant) return;
  value.declared = declared;
  if (value.type.dtype == DType::Unknown) value.type.dtype = declared->dtype;
}

std::string tensor_name(std::string_view message) {
  using Proto = onnx::TensorProto;
  Proto proto;
  parse_except(message, proto, {Proto::kRawDataFieldNumber, Proto::kFloatDataFieldNumber});
  return proto.name();
}

Error cycle_of(const std::vector<Node*>& nodes) {
  const auto labels = mapped(part(nodes, 0, kLongestCycleShown), &Node::label);
  return Error("cycle", "the graph has a cycle: {} needs its own result", labels[0])
      .note(fmt::format("each of these reads the next: {}{}", join(labels),
                        labels.size() < nodes.size() ? ", ..." : ""));
}

}  // namespace

std::string domain_named(const std::string& name) { return name == "ai.onnx" ? "" : name; }

Opsets read_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const auto& entry : imports) {
    if (entry.version() < 0 || entry.version() > INT32_MAX)
      throw Error("bad-opset", "there is no opset {}", entry.version());
    opsets[domain_named(entry.domain())] = static_cast<int>(entry.version());
  }
  return opsets;
}

void GraphReader::fail(const Error& error, const Node* node) {
  if (findings_ == nullptr || error.diagnostic.code == "bad-file") throw Error(error);
  findings_->emplace_back(error, node);
}

void GraphReader::tolerate(const Error& error, const Node* node) {
  if (findings_ != nullptr) findings_->emplace_back(error, node);
}

Value* GraphReader::stand_in(std::string_view name) {
  Value* value = model_.add_value(TensorType::unknown());
  value->name = name;
  return value;
}

void GraphReader::define(Value* value, std::string_view name) {
  if (name.empty()) return fail(Error("unnamed-value", "an input or an initializer has no name"));
  value->name = name;
  if (!scopes_.back().values.emplace(value->name, value).second)
    fail(Error("defined-twice", "the value `{}` is defined twice", name), value->producer);
  if (findings_ == nullptr || value->producer == nullptr) return;
  // The node that has this body is the last that is being linked, and later results are not in
  // sight.
  for (const Scope& outer : scopes_) {
    const auto same = outer.values.find(name);
    if (&outer == &scopes_.back() || same == outer.values.end() || same->second->constant) continue;
    const Node* producer = same->second->producer;
    if (producer == nullptr || producer->id - outer.first_node + 1 < outer.needs.size())
      tolerate(Error("defined-twice", "the value `{}` is defined in a body and around it", name),
               value->producer);
  }
}

Value* GraphReader::find_here(std::string_view name) const {
  const auto found = scopes_.back().values.find(name);
  return found == scopes_.back().values.end() ? nullptr : found->second;
}

Value* GraphReader::use(std::string_view name) {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    const auto found = scope->values.find(name);
    if (found == scope->values.end()) continue;
    if (const Node* producer = found->second->producer; producer && !scope->needs.empty())
      scope->needs.back().push_back(producer->id - scope->first_node);
    return found->second;
  }
  return nullptr;
}

Value* GraphReader::add_input(const OutputPort& port) {
  const bool enforced = scopes_.size() == 1 && !in_function_;
  Value* input =
      model_.add_value(enforced ? enforced_type(*port.declared, model_) : TensorType::unknown());
  declare_as(*input, port.declared);
  define(input, port.name);
  return input;
}

void GraphReader::add_initializer(std::string_view message, Graph& graph) {
  auto [tensor, name, extras] = tensors_.dense(message);
  Value* value = find_here(name);
  if (value != nullptr && scopes_.size() == 1 && !value->constant && !value->fallback) {
    value->fallback = std::make_shared<const Tensor>(std::move(tensor));
  } else {
    // IR 3 lists a body's initializers as inputs, but no node can feed them.
    if (value != nullptr && std::erase(graph.inputs, value) > 0) scopes_.back().values.erase(name);
    define(value = model_.add_constant(std::move(tensor)), name);
  }
  value->extras = extras;
}

void GraphReader::add_sparse_initializer(std::string_view message, Graph& graph) {
  auto [sparse, name, extras] = tensors_.sparse(message);
  Value* value = find_here(name);
  if (value == nullptr || value->sparse || value->fallback || !contains(graph.inputs, value)) {
    value = model_.add_value({sparse.values.dtype(), {sparse.shape.begin(), sparse.shape.end()}});
    define(value, name);
  }
  value->sparse = std::make_shared<const SparseTensor>(std::move(sparse));
  value->extras = extras;
}

std::optional<GraphReader::Unlinked> GraphReader::start_node(std::string_view message) {
  using Proto = onnx::NodeProto;
  Proto proto;
  const Fields held = parse_except(
      message, proto,
      {Proto::kInputFieldNumber, Proto::kOutputFieldNumber, Proto::kAttributeFieldNumber});
  const Messages outputs = all_of(held, Proto::kOutputFieldNumber);
  const std::string domain = domain_named(proto.domain());
  const std::string op = qualified_op(domain, proto.op_type());
  Unlinked unlinked{.inputs = all_of(held, Proto::kInputFieldNumber)};
  Attributes attributes;
  Extras extras;
  std::vector<Error> faults;
  std::vector<std::string> repeated;
  for (const std::string_view bytes : all_of(held, Proto::kAttributeFieldNumber)) {
    try {
      auto [name, value, graphs, is_list, other_fields] = read_attribute(bytes, tensors_);
      if (!other_fields.empty()) extras.attribute_fields[name] = other_fields;
      if (value && !attributes.insert_or_assign(name, std::move(*value)).second)
        repeated.push_back(name);
      for (size_t i = 0; i < graphs.size(); ++i)
        unlinked.bodies.push_back({is_list ? fmt::format("{}[{}]", name, i) : name, graphs[i],
                                   is_list ? std::optional(i) : std::nullopt});
    } catch (Error& error) {
      faults.push_back(error.note(fmt::format("in an attribute of the {} node that gives `{}`", op,
                                              outputs.empty() ? "" : outputs[0])));
    }
  }

  if (op == "Constant" && faults.empty() && unlinked.inputs.empty() && attributes.size() == 1 &&
      outputs.size() == 1 && !outputs[0].empty()) {
    if (auto tensor = constant_from(attributes.begin()->first, attributes.begin()->second)) {
      define(model_.add_constant(std::move(*tensor)), outputs[0]);
      return std::nullopt;
    }
  }
  Node& node = *model_.add_node(op, {}, std::move(attributes),
                                std::vector(outputs.size(), TensorType::unknown()));
  node.name = proto.name();
  node.domain = domain;
  node.overload = proto.overload();
  node.opset = opsets_.contains(domain) ? opsets_.at(domain) : 0;
  proto.clear_name(), proto.clear_op_type(), proto.clear_domain(), proto.clear_overload();
  extras.fields = proto.SerializeAsString();
  if (!extras.fields.empty() || !extras.attribute_fields.empty())
    node.extras = std::make_shared<const Extras>(std::move(extras));
  for (size_t i = 0; i < outputs.size(); ++i) {
    node.outputs[i]->omitted = outputs[i].empty();
    if (!outputs[i].empty()) define(node.outputs[i], outputs[i]);
  }
  for (const Error& error : faults) fail(error, &node);
  for (const std::string& name : repeated)
    tolerate(Error("bad-attribute", "{} has the attribute `{}` twice", node.label(), name), &node);
  unlinked.node = &node;
  return unlinked;
}

void GraphReader::link(const Unlinked& unlinked) {
  Node& node = *unlinked.node;
  node.inputs = mapped(unlinked.inputs, [&](std::string_view name) {
    Value* input = name.empty() ? nullptr : use(name);
    if (input != nullptr || name.empty()) return input;
    fail(Error("undefined-value", "{} reads `{}`, which nothing defines", node.label(), name),
         &node);
    return stand_in(name);
  });
  for (const auto& [key, message, position] : unlinked.bodies) {
    Graph& body = node.bodies[key] = graph(message);
    body.position = position;
  }
}

void GraphReader::add_nodes(const Messages& messages, Graph& graph) {
  Scope& scope = scopes_.back();
  scope.first_node = model_.node_count();
  scope.values.reserve(scope.values.size() + messages.size());
  // All results are defined before any input is looked up, since a file may be unsorted.
  std::vector<Unlinked> nodes;
  for (const std::string_view message : messages) {
    if (++nodes_read_ % kNodesBetweenInterrupts == 0) interrupt_();
    if (auto unlinked = start_node(message)) nodes.push_back(std::move(*unlinked));
  }
  for (const Unlinked& unlinked : nodes) {
    scope.needs.emplace_back();
    link(unlinked);
  }
  graph.nodes = in_order(mapped(nodes, &Unlinked::node), std::exchange(scope.needs, {}));
}

std::vector<Node*> GraphReader::in_order(const std::vector<Node*>& nodes,
                                         std::vector<std::vector<size_t>> needs) {
  const auto node_at = [&](size_t position) { return nodes[position]; };
  for (int cycles = 0; cycles < kMostCycles; ++cycles) {
    const auto [order, cycle] = order_by_needs(needs);
    if (!cycle.empty()) {
      fail(cycle_of(mapped(cycle, node_at)), nodes[cycle[0]]);
      std::erase(needs[cycle.back()], cycle[0]);
      continue;
    }
    for (size_t i = 0; i < nodes.size() && cycles == 0 && findings_ != nullptr; ++i)
      if (const auto last = std::ranges::max_element(needs[i]); last != needs[i].end() && *last > i)
        tolerate(Error("unsorted", "{} comes before {}, which it reads", nodes[i]->label(),
                       nodes[*last]->label())
                     .help("`onnxport convert` sorts the nodes"),
                 nodes[i]);
    return mapped(order, node_at);
  }
  return nodes;
}

void GraphReader::declare(const Messages& messages) {
  for (const std::string_view message : messages) {
    const OutputPort port = read_declaration(message);
    Value* value = find_here(port.name);
    if (value != nullptr && value->declared == nullptr) declare_as(*value, port.declared);
  }
}

void GraphReader::add_output(OutputPort port, Graph& graph) {
  Value* value = use(port.name);
  if (value == nullptr) {
    fail(Error("undefined-value", "nothing defines the output `{}`", port.name));
    value = stand_in(port.name);
  }
  if (value->declared == nullptr && value == find_here(port.name))
    declare_as(*value, port.declared);
  graph.outputs.push_back(value);
  graph.ports.push_back(std::move(port));
}

Graph GraphReader::graph(std::string_view message, bool keeps_initializers) {
  if (scopes_.size() > kDeepestNesting)
    throw Error("too-deep", "bodies are nested more than {} deep", kDeepestNesting);
  using Proto = onnx::GraphProto;
  Proto proto;
  const Fields held = parse_except(message, proto,
                                   {Proto::kNodeFieldNumber, Proto::kInitializerFieldNumber,
                                    Proto::kSparseInitializerFieldNumber, Proto::kInputFieldNumber,
                                    Proto::kOutputFieldNumber, Proto::kValueInfoFieldNumber});
  scopes_.emplace_back();
  Graph graph{.name = proto.name()};
  for (const auto bytes : all_of(held, Proto::kInputFieldNumber))
    graph.inputs.push_back(add_input(read_declaration(bytes)));
  for (const auto bytes : all_of(held, Proto::kInitializerFieldNumber)) {
    try {
      add_initializer(bytes, graph);
    } catch (const Error& error) {
      fail(error);
      const std::string name = tensor_name(bytes);
      if (find_here(name) == nullptr) define(stand_in(name), name);
    }
  }
  for (const auto bytes : all_of(held, Proto::kSparseInitializerFieldNumber))
    add_sparse_initializer(bytes, graph);
  if (keeps_initializers) {
    for (const auto& [name, value] : scopes_.back().values)
      if (value->constant) model_.kept.push_back(value);
    std::ranges::sort(model_.kept, {}, &Value::id);
  }
  add_nodes(all_of(held, Proto::kNodeFieldNumber), graph);
  for (const auto bytes : all_of(held, Proto::kOutputFieldNumber))
    add_output(read_declaration(bytes), graph);
  declare(all_of(held, Proto::kValueInfoFieldNumber));
  for (const auto& annotation : proto.quantization_annotation())
    for (const auto& entry : annotation.quant_parameter_tensor_names())
      if (Value* value = find_here(entry.value()); value != nullptr && value->constant)
        model_.kept.push_back(value);
  proto.clear_name();
  graph.extras = extras_of(proto.SerializeAsString());
  scopes_.pop_back();
  return graph;
}

Function GraphReader::function(std::string_view message) {
  using Proto = onnx::FunctionProto;
  Proto proto;
  const Fields held = parse_except(
      message, proto,
      {Proto::kNodeFieldNumber, Proto::kValueInfoFieldNumber, Proto::kAttributeProtoFieldNumber});
  Function function{.op = qualified_op(domain_named(proto.domain()), proto.name()),
                    .domain = domain_named(proto.domain()),
                    .overload = proto.overload(),
                    .opsets = read_opsets(proto.opset_import()),
                    .attribute_names = {proto.attribute().begin(), proto.attribute().end()}};
  for (const auto& [domain, version] : function.opsets) opsets_[domain] = version;
  in_function_ = true;
  scopes_.emplace_back();
  try {
    for (const auto bytes : all_of(held, Proto::kAttributeProtoFieldNumber)) {
      ReadAttribute attribute = read_attribute(bytes, tensors_);
      function.defaults.insert_or_assign(
          attribute.name, attribute.value ? *attribute.value : opaque_attribute(bytes));
    }
    for (const std::string& name : proto.input())
      function.graph.inputs.push_back(add_input({name}));
    add_nodes(all_of(held, Proto::kNodeFieldNumber), function.graph);
    for (const std::string& name : proto.output()) add_output({name}, function.graph);
    declare(all_of(held, Proto::kValueInfoFieldNumber));
  } catch (Error& error) {
    throw error.note(fmt::format("in the function `{}`", function.op));
  }
  scopes_.pop_back();
  proto.clear_name(), proto.clear_domain(), proto.clear_overload(), proto.clear_opset_import();
  proto.clear_input(), proto.clear_output(), proto.clear_attribute();
  function.extras = extras_of(proto.SerializeAsString());
  return function;
}

}  // namespace onnxport
