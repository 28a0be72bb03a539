// Float64 on runtimes that have none.
#include "targets/steps.h"

namespace onnxport::targets {
namespace {

Tensor narrowed(const Tensor& tensor) {
  return Tensor::of(DType::Float32, tensor.shape(), tensor.numbers());
}

void narrow(Value* x) {
  if (x == nullptr || x->type.dtype != DType::Float64) return;
  x->type.dtype = DType::Float32;
  x->declared.reset();
  if (x->constant) x->constant = narrowed(*x->constant);
}

}  // namespace

std::vector<opset::Failure> constants_that_need_doubles(Model& model) {
  const auto vanishes = [](const Value* x) {
    if (x == nullptr || !x->constant || x->type.dtype != DType::Float64) return false;
    const std::vector<double> numbers = x->constant->numbers();
    return numbers.size() == 1 && numbers[0] != 0 && narrowed(*x->constant).numbers()[0] == 0;
  };
  std::vector<opset::Failure> failures;
  for_each_node(model.graph, [&](Node& node) {
    if (std::ranges::any_of(node.inputs, vanishes))
      failures.push_back({&node, "it has no float64, and a constant is too small for float32"});
  });
  return failures;
}

void narrow_doubles(Model& model, Notes& notes) {
  std::vector<std::string> places;
  for_each_node(model.graph, [&](Node& node) {
    const bool is_wide = std::ranges::any_of(
        node.outputs, [](const Value* y) { return y->type.dtype == DType::Float64; });
    if (const std::string place = node.where->line > 0 ? node.where->brief() : node.label();
        is_wide && places.size() < 3 && !contains(places, place))
      places.push_back(place);
    for (Value* x : node.inputs + node.outputs) narrow(x);
    for (auto& [name, body] : node.bodies) {
      for (Value* x : body.inputs + body.outputs) narrow(x);
      for (OutputPort& port : body.ports)
        if (port.declared && port.declared->dtype == DType::Float64) port.declared.reset();
    }
    for (auto& [name, attribute] : node.attributes) {
      if ((name == "to" || name == "dtype") &&
          attribute == Attribute(static_cast<int64_t>(DType::Float64)))
        attribute = static_cast<int64_t>(DType::Float32);
      if (const auto* tensor = std::get_if<Tensor>(&attribute);
          tensor != nullptr && tensor->dtype() == DType::Float64)
        attribute = narrowed(*tensor);
    }
  });
  if (!places.empty())
    notes.push_back("float64 is computed in float32, which is all that the target has, first at " +
                    join(places));
}

}  // namespace onnxport::targets
