#include "half/rounding.h"

#include "half/draft.h"
#include "half/kinds.h"

namespace onnxport::half {
namespace {

bool is_half(const Value* value) { return !value->omitted && value->type.dtype == DType::Float16; }

/// The result keeps its identity, so its readers need no change. Some versions of ONNX Runtime
/// drop two casts in a row, which the Identity prevents.
void round_result(Model& model, std::vector<Node*>& nodes, Value*& result, bool widen) {
  Value* original = result;
  result = model.add_value(original->type);
  result->producer = original->producer;
  if (widen) result->type.dtype = DType::Float32;
  Value* rounded = widen ? append_cast(model, nodes, result, DType::Float16) : result;
  original->producer = append(model, nodes, "Identity", {rounded}, original->type)->producer;
  original->producer->outputs = {original};
}

}  // namespace

void spell_out_rounding(Model& model) {
  for_each_graph(model.graph, [&](Graph& graph) {
    std::vector<Node*> nodes;
    for (Node* node : graph.nodes) {
      const bool is_cast = node->op == "Cast";
      if (std::ranges::none_of(node->outputs, is_half) || node->op == "ConstantOfShape" ||
          !(is_cast || is_ordinary(work_of(*node)))) {
        nodes.push_back(node);
        continue;
      }
      for (Value*& input : node->inputs)
        if (!is_cast && input != nullptr && is_half(input))
          input = append_cast(model, nodes, input, DType::Float32);
      nodes.push_back(node);
      for (Value*& result : node->outputs)
        if (is_half(result)) round_result(model, nodes, result, !is_cast);
    }
    graph.nodes = std::move(nodes);
  });
}

}  // namespace onnxport::half
