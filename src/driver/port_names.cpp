#include "driver/port_names.h"

#include <set>

#include "onnx/declarations.h"
#include "support/names.h"

namespace onnxport {
namespace {

using Texts = std::vector<std::string>;

Texts renamed(const Texts& own, size_t state, const Texts& given, std::string_view kind,
              const Texts& others) {
  const Texts nameable = part(own, 0, static_cast<int64_t>(own.size() - state));
  if (given.size() > nameable.size())
    throw Error("bad-argument", "`{0}_names` has more names than the model has {0}s", kind)
        .note(fmt::format("the names are: {}", join(given)))
        .note(fmt::format("the {}s are: {}", kind, join(nameable)))
        .help(fmt::format("give one name for each tensor; other values are not {}s", kind))
        .usage();
  Names taken;
  for (const std::string& name : others) taken.take_if_free(name);
  for (const std::string& name : given) {
    if (name.empty()) throw Error("bad-argument", "`{}_names` has an empty name", kind).usage();
    if (!taken.take_if_free(name))
      throw Error("bad-argument", "two of the inputs and outputs would be named `{}`", name)
          .help("give each a name of its own")
          .usage();
  }
  return given + mapped(part(own, std::ssize(given)),
                        [&](const std::string& name) { return taken.take(name); });
}

Value* port_of(const Graph& graph, const AxisRequest& request) {
  if (const auto* position = std::get_if<size_t>(&request.port)) return graph.inputs.at(*position);
  const std::vector<Value*> ports = graph.inputs + graph.outputs;
  const auto found = std::ranges::find(ports, std::get<std::string>(request.port), &Value::name);
  return found != ports.end() ? *found : nullptr;
}

/// A name that matches nothing is harmless only if it cannot have meant an input.
Texts check_names(const Graph& graph, size_t state, const AxisRequests& axes) {
  std::set<std::string> unknown;
  std::vector<Value*> fixed = part(graph.inputs, 0, std::ssize(graph.inputs) - state);
  for (const AxisRequest& request : axes) {
    if (const Value* port = port_of(graph, request))
      std::erase(fixed, port);
    else
      unknown.insert(std::get<std::string>(request.port));
  }
  if (!unknown.empty() && !fixed.empty())
    throw Error("unknown-name", "`dynamic_axes` lists `{}`, which is no input or output",
                *unknown.begin())
        .note("the inputs are: " + join(mapped(graph.inputs, &Value::name)))
        .note("the outputs are: " + join(mapped(graph.outputs, &Value::name)))
        .help("use the names in `input_names` and `output_names`")
        .usage();
  return mapped(unknown, [](const std::string& name) {
    return fmt::format("{}`dynamic_axes` lists `{}`, which is no input or output", kWarning, name);
  });
}

void set_label(Value& port, size_t axis, const std::string& label) {
  Declaration declaration = declaration_of(port);
  (*declaration.shape)[axis].label = label;
  port.declared = std::make_shared<const Declaration>(std::move(declaration));
}

/// Otherwise they would show the size's own name, which need not be the input's label.
void label_outputs(Graph& graph, Dim size, const std::string& label) {
  for (Value* output : graph.outputs)
    for (size_t axis = 0; axis < output->type.shape.size(); ++axis)
      if (output->type.shape[axis] == size) set_label(*output, axis, label);
}

}  // namespace

Texts input_names(const Texts& own, size_t state, const ExportOptions& options) {
  if (options.input_names.empty() && options.output_names.empty()) return own;
  return renamed(own, state, options.input_names, "input", options.output_names);
}

void name_outputs(Graph& graph, size_t state, const ExportOptions& options) {
  const Texts names =
      renamed(mapped(graph.outputs, &Value::name), state, options.output_names, "output",
              options.output_names.empty() ? Texts() : mapped(graph.inputs, &Value::name));
  for (size_t i = 0; i < names.size(); ++i) graph.outputs[i]->name = names[i];
}

Texts label_axes(Graph& graph, size_t state, const AxisRequests& axes) {
  const Texts notes = check_names(graph, state, axes);
  std::map<std::string, Dim> meanings;
  for (const Value* input : graph.inputs)
    for (const Dim dim : input->type.shape)
      for (const Dim symbol : dim.symbols()) meanings.emplace(symbol.name(), symbol);
  for (const bool on_inputs : {true, false})
    for (const AxisRequest& request : axes) {
      Value* port = port_of(graph, request);
      if (port == nullptr || contains(graph.inputs, port) != on_inputs ||
          request.kind != AxisRequest::Kind::Varies || request.label.empty())
        continue;
      const int64_t rank = std::ssize(port->type.shape),
                    axis = request.axis + (request.axis < 0 ? rank : 0);
      if (axis < 0 || axis >= rank) continue;
      const Dim dim = port->type.shape[axis];
      if (dim.is_constant() || meanings.try_emplace(request.label, dim).first->second != dim)
        continue;
      set_label(*port, axis, request.label);
      if (on_inputs) label_outputs(graph, dim, request.label);
    }
  return notes;
}

}  // namespace onnxport
