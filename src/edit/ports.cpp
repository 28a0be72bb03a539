#include "edit/ports.h"

#include <unordered_map>
#include <unordered_set>

#include "onnx/declarations.h"
#include "onnx/writable.h"
#include "passes/passes.h"

namespace onnxport::edit {
namespace {

std::vector<std::string> output_names(const Graph& graph) {
  return mapped(graph.ports, &OutputPort::name);
}

void expect_port(const Graph& graph, const std::string& name) {
  const std::vector<std::string> inputs = mapped(graph.inputs, &Value::name);
  if (!contains(inputs + output_names(graph), name))
    throw Error("unknown-name", "the model has no input or output `{}`", name)
        .note("its inputs are: " + join(inputs))
        .note("its outputs are: " + join(output_names(graph)))
        .usage();
}

Value* tensor_named(const Model& model, const std::string& name) {
  std::vector<Value*> values = model.graph.inputs + initializers(model);
  for (const Node* node : model.graph.nodes)
    values.insert(values.end(), node->outputs.begin(), node->outputs.end());
  const auto found = std::ranges::find(values, name, &Value::name);
  if (found != values.end() && !name.empty()) return *found;
  Error error("unknown-name", "the model's main graph has no tensor `{}`", name);
  for (const Node* node : model.graph.nodes)
    if (!name.empty() && node->name == name && !node->outputs.empty())
      error.help("that is a node; it gives: " + join(mapped(node->outputs, &Value::name)));
  throw error.usage();
}

std::vector<Value*> tensors_named(const Model& model, const std::vector<std::string>& names) {
  for (const std::string& name : names)
    if (std::ranges::count(names, name) > 1)
      throw Error("usage", "the tensor `{}` is listed twice", name).usage();
  return mapped(names, [&](const std::string& name) { return tensor_named(model, name); });
}

/// All that is known of `value`. An axis as long as one of an input takes that one's label.
std::shared_ptr<const Declaration> port_for(const Value& value, const Graph& graph) {
  std::unordered_map<Dim, std::string> labels;
  for (const Value* input : graph.inputs)
    for (size_t axis = 0; axis < input->type.shape.size(); ++axis)
      labels[input->type.shape[axis]] = (*declaration_of(*input).shape)[axis].label;
  Declaration declaration = declaration_of(value);
  for (size_t axis = 0; axis < value.type.shape.size() && declaration.shape; ++axis)
    if (const auto label = labels.find(value.type.shape[axis]); label != labels.end())
      (*declaration.shape)[axis].label = label->second;
  return std::make_shared<const Declaration>(std::move(declaration));
}

void make_input(Model& model, Value& value) {
  if (contains(model.graph.inputs, &value)) return;
  value.declared = port_for(value, model.graph);
  if (value.declared->dtype == DType::Unknown && value.declared->other_type.empty())
    throw Error("unknown-type", "`{}` cannot be an input: its element type is unknown", value.name)
        .help("cut at another tensor, or declare this one in the file's `value_info`");
  if (Node* node = value.producer) {  // its other results may still be needed
    Value* unread = model.add_value(value.type);
    unread->producer = node;
    std::ranges::replace(node->outputs, &value, unread);
  }
  std::erase(model.kept, &value);
  value = {.type = enforced_type(*value.declared, model),
           .name = value.name,
           .id = value.id,
           .declared = value.declared};
}

void drop_outputs(Graph& graph, const std::vector<std::string>& names) {
  for (int64_t i = std::ssize(graph.ports) - 1; i >= 0; --i) {
    if (!contains(names, graph.ports[i].name)) continue;
    graph.ports.erase(graph.ports.begin() + i);
    graph.outputs.erase(graph.outputs.begin() + i);
  }
  if (graph.outputs.empty()) throw Error("usage", "no output would be left").usage();
}

/// Something that reads each value; null for an output.
std::unordered_map<const Value*, const Node*> readers_in(Graph& graph) {
  std::unordered_map<const Value*, const Node*> readers;
  for_each_graph(graph, [&](const Graph& each) {
    for (const Node* node : each.nodes)
      for (const Value* input : node->inputs) readers.try_emplace(input, node);
    for (const Value* output : each.outputs) readers.try_emplace(output, nullptr);
  });
  return readers;
}

}  // namespace

void cut(Model& model, const Edits& edits) {
  Graph& graph = model.graph;
  for (const std::string& name : edits.dropped) expect_port(graph, name);
  const std::vector<Value*> inputs = tensors_named(model, edits.inputs);
  if (!edits.outputs.empty()) {
    graph.outputs = tensors_named(model, edits.outputs);
    graph.ports = mapped(graph.outputs, [&](const Value* value) {
      return OutputPort{value->name, port_for(*value, graph)};
    });
  }
  for (Value* input : inputs) make_input(model, *input);
  drop_outputs(graph, edits.dropped);
  remove_dead_nodes(model);

  const auto readers = readers_in(graph);
  const bool is_cut = !edits.inputs.empty() || !edits.outputs.empty();
  std::erase_if(graph.inputs, [&](const Value* input) {
    const bool is_dropped = contains(edits.dropped, input->name);
    const auto reader = readers.find(input);
    if (is_dropped && reader != readers.end())
      throw Error("input-needed", "cannot drop the input `{}`: {} reads it", input->name,
                  reader->second != nullptr ? reader->second->label() : "an output")
          .help("drop the outputs that depend on it too");
    return is_dropped || contains(inputs, input) || (is_cut && reader == readers.end());
  });
  graph.inputs = inputs + graph.inputs;
}

void rename_ports(Graph& graph, const std::map<std::string, std::string>& names) {
  for (const auto& [name, new_name] : names) {
    expect_port(graph, name);
    if (new_name.empty()) throw Error("usage", "the new name of `{}` is empty", name).usage();
  }
  std::map<std::string, std::string> old_names;
  const auto rename = [&](std::string& name) {
    const std::string new_name = names.contains(name) ? names.at(name) : name;
    if (const auto [entry, is_new] = old_names.try_emplace(new_name, name); entry->second != name)
      throw Error("usage", "`{}` and `{}` would both be named `{}`", entry->second, name, new_name)
          .usage();
    name = new_name;
  };
  for (Value* input : graph.inputs) rename(input->name);
  for (OutputPort& port : graph.ports) rename(port.name);
}

}  // namespace onnxport::edit
