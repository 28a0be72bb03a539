// Outputs of graphs that no node computes.
#include "targets/steps.h"

namespace onnxport::targets {

void compute_outputs(Model& model, const ProfileLimits& limits) {
  const auto where = std::make_shared<Location>();
  const auto add = [&](Graph& graph, Value*& output, const char* op, Value* input,
                       Attributes attributes) {
    Node* node = model.add_node(op, {input}, std::move(attributes), {output->type}, where);
    node->opset = model.opsets.at("");
    node->outputs[0]->name = output->name;
    graph.nodes.push_back(node);
    output = node->outputs[0];
  };
  for_each_graph(model.graph, [&](Graph& graph) {
    for (Value*& output : graph.outputs) {
      if (&graph != &model.graph && contains(graph.inputs, output)) {
        add(graph, output, "Identity", output, {});
      } else if (output->constant && output->constant->numel() == 0 &&
                 limits.objection({.op = "Identity", .inputs = {output}})) {
        const Ints shape = output->constant->shape();
        add(graph, output, "ConstantOfShape",
            model.add_constant(Tensor::of(DType::Int64, {std::ssize(shape)}, shape)),
            {{"value", Tensor::of(output->type.dtype, {1}, Ints{0})}});
      }
    }
  });
}

}  // namespace onnxport::targets
