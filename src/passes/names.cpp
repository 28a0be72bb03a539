#include "support/names.h"

#include <unordered_set>

#include "passes/passes.h"

namespace onnxport {
namespace {

std::string in_module(const Node& node, const std::string& name) {
  return node.where->module.empty() ? name : node.where->module + "/" + name;
}

}  // namespace

void assign_names(Model& model) {
  Names node_names, value_names;
  std::unordered_set<const Value*> named;
  const auto give = [&](Value* value, const std::string& stem) {
    if (named.insert(value).second) value->name = value_names.take(stem);
  };
  // Names that came from the user are given first, so that the made-up ones give way to them.
  for (Value* port : model.graph.inputs + model.graph.outputs) give(port, port->name);
  for_each_node(model.graph, [&](Node& node) {
    if (!node.name.empty()) node.name = node_names.take(node.name);
    for (Value* input : node.inputs)
      if (input != nullptr && input->constant && !input->name.empty()) give(input, input->name);
  });
  for_each_node(model.graph, [&](Node& node) {
    std::string stem = in_module(node, node.op);
    if (node.name.empty()) stem = node.name = node_names.take(stem);
    // Small constants are shared between modules, so no module names them.
    for (Value* input : node.inputs)
      if (input != nullptr && input->constant)
        give(input, input->elements ? "const" : in_module(node, "const"));
    for (auto& [key, body] : node.bodies)
      for (Value* input : body.inputs)
        give(input, input->name.empty() ? stem + "/in" : input->name);
    for (size_t i = 0; i < node.outputs.size(); ++i)
      give(node.outputs[i], node.outputs.size() == 1 ? stem : fmt::format("{}:{}", stem, i));
  });
}

}  // namespace onnxport
