#include "ops/survey.h"

#include "ops/inference.h"

namespace onnxport {

void Survey::visit(Graph& graph) {
  for (Node* node : graph.nodes) visit(*node);
}

void Survey::visit(Node& node) {
  read_constants(node);
  for (auto& [name, body] : node.bodies) visit(body);
  infer_types(node);
  infer_elements(node);
}

void Survey::read_constants(const Node& node) {
  for (Value* input : node.inputs)
    if (input != nullptr && input->constant && !input->elements)
      input->elements = elements_in(*input->constant);
}

}  // namespace onnxport
