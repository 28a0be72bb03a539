#include "driver/inputs.h"

#include <utility>

#include "dims/parse.h"
#include "onnx/declarations.h"

namespace onnxport {
namespace {

void set_shape(Model& model, Value& input, const Dims& shape) {
  Declaration declaration = declaration_of(input);
  const auto mismatch = [&](std::string_view why) {
    return Error("shape-mismatch", "the shape {} does not fit `{}`, which is {}: {}",
                 to_string(shape), input.name, shown_type(declaration_of(input)).str(), why)
        .usage();
  };
  if (!declaration.other_type.empty()) throw mismatch("it is not a tensor");
  if (!declaration.shape) declaration.shape.emplace(shape.size());
  if (declaration.shape->size() != shape.size()) throw mismatch("the rank differs");
  for (size_t i = 0; i < shape.size(); ++i) {
    Declaration::Axis& axis = (*declaration.shape)[i];
    if (!shape[i].is_constant()) {
      axis.label = shape[i].str();
    } else if (shape[i].integer() < 0) {
      throw mismatch("a size is negative");
    } else {
      axis.size = shape[i].integer();
    }
  }
  input.type = enforced_type(declaration, model);
  input.declared = std::make_shared<const Declaration>(std::move(declaration));
}

}  // namespace

Value& input_named(const Graph& graph, const std::string& name) {
  if (name.empty() && graph.inputs.size() == 1) return *graph.inputs[0];
  const auto found = std::ranges::find(graph.inputs, name, &Value::name);
  if (found != graph.inputs.end()) return **found;
  throw(name.empty() ? Error("unknown-input", "a shape needs the name of its input")
                     : Error("unknown-input", "the model has no input `{}`", name))
      .help("its inputs are: " + join(mapped(graph.inputs, &Value::name)))
      .usage();
}

std::vector<std::string> freeze_weight_inputs(Model& model) {
  std::vector<std::string> names;
  std::erase_if(model.graph.inputs, [&](Value* input) {
    if (input->fallback == nullptr) return false;
    const Tensor& tensor = input->constant.emplace(*std::exchange(input->fallback, nullptr));
    input->type = {tensor.dtype(), {tensor.shape().begin(), tensor.shape().end()}};
    input->declared = nullptr;
    names.push_back(input->name);
    return true;
  });
  return names;
}

void set_input_shapes(Model& model, const std::map<std::string, std::string>& shapes) {
  for (const auto& [name, text] : shapes)
    set_shape(model, input_named(model.graph, name), parse_shape(text));
}

Ranges ranges_of_axes(const Graph& graph, const Ranges& labelled) {
  Ranges ranges;
  for (const Value* input : graph.inputs) {
    const Dims labels = shown_type(declaration_of(*input)).shape;
    for (size_t axis = 0; axis < labels.size() && labels.size() == input->type.shape.size(); ++axis)
      if (const Dim size = input->type.shape[axis];
          size.kind() == Kind::Symbol && labelled.contains(labels[axis].str()))
        ranges[size.name()] = labelled.at(labels[axis].str());
  }
  return ranges;
}

Facts facts_of_inputs(const Graph& graph) {
  Ranges ranges;
  Point point;
  for (const Value* input : graph.inputs)
    for (const Dim dim : input->type.shape)
      for (const Dim symbol : dim.symbols()) {
        ranges[symbol.name()] = {.low = 0};
        point.set(symbol.name(), 1);
      }
  return {ranges, point};
}

}  // namespace onnxport
