#include <unordered_set>

#include "check/checks.h"
#include "ops/schema.h"

namespace onnxport::check {
namespace {

void check_opsets(const Opsets& opsets, Findings& found) {
  for (const auto& [domain, version] : opsets)
    if (const int newest = newest_opset(domain); newest > 0 && version > newest)
      found.push_back(
          {Error("bad-opset", "the newest opset of `{}` that onnxport knows is {}, not {}",
                 domain.empty() ? "ai.onnx" : domain, newest, version)
               .note("its operators were not checked")});
}

void check_port(std::string_view kind, const std::string& name, const Declaration& declared,
                Findings& found) {
  if (!declared.other_type.empty()) return;
  if (name_of(declared.dtype) == name_of(DType::Unknown)) {
    found.push_back({Error("missing-type", "the {} `{}` has no known type", kind, name)});
  } else if (!declared.shape) {
    found.push_back({Error("missing-type", "the {} `{}` declares no shape", kind, name)
                         .note("sizes may be left open, but ONNX asks for the number of axes")});
  }
}

void check_default(const Value& input, Findings& found) {
  const Ints& sizes = input.fallback->shape();
  const TensorType stored{input.fallback->dtype(), {sizes.begin(), sizes.end()}};
  const auto fits = [](Dim declared, Dim size) {
    return !declared.is_constant() || declared == size;
  };
  if (stored.dtype != input.type.dtype ||
      (input.type.ranked && !std::ranges::equal(input.type.shape, stored.shape, fits)))
    found.push_back({Error("wrong-declaration", "the input `{}` is {}, but its initializer {}",
                           input.name, input.type.str(), stored.str())});
}

void check_names(const Graph& graph, Findings& found) {
  std::unordered_set<std::string_view> names;
  for (const Node* node : graph.nodes) {
    if (!node->name.empty() && !names.insert(node->name).second)
      found.push_back({Error("defined-twice", "two nodes are named `{}`", node->name), node});
    for (const auto& [key, body] : node->bodies)
      if (body.name.empty())
        found.push_back(
            {Error("unnamed-graph", "`{}` of {} has no name", key, node->label()), node});
  }
}

}  // namespace

void check_declarations(Model& model, Findings& found) {
  if (const int newest = ir_version_of(newest_opset()); model.ir_version > newest)
    found.push_back({Error("bad-version", "the newest IR version that onnxport knows is {}, not {}",
                           newest, model.ir_version)});
  check_opsets(model.opsets, found);
  const Graph& graph = model.graph;
  if (graph.name.empty()) found.push_back({Error("unnamed-graph", "the graph has no name")});
  for (const Value* input : graph.inputs) {
    check_port("input", input->name, *input->declared, found);
    if (input->fallback) check_default(*input, found);
  }
  for (const OutputPort& port : graph.ports) check_port("output", port.name, *port.declared, found);
  const auto names = [&](const Graph& each) { check_names(each, found); };
  for_each_graph(model.graph, names);
  for (Function& function : model.functions) {
    check_opsets(function.opsets, found);
    for_each_graph(function.graph, names);
  }
}

}  // namespace onnxport::check
