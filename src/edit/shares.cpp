// The reference for a freed batch: the source in a Loop. Its nodes have one form in every opset.
#include <utility>

#include "edit/free.h"
#include "onnx/declarations.h"

namespace onnxport::edit {

void run_in_shares(Model& model, const FreedSize& batch, int64_t times) {
  Graph& graph = model.graph;
  const auto integers = [&](Ints shape, const Ints& numbers) {
    return model.add_constant(Tensor::of(DType::Int64, std::move(shape), numbers));
  };
  const auto add = [&](Graph& into, std::string op, std::vector<Value*> inputs,
                       Attributes attributes, const std::vector<TensorType>& results) {
    Node* node = model.add_node(std::move(op), std::move(inputs), std::move(attributes), results);
    node->opset = model.opsets.at("");
    return into.nodes.emplace_back(node);
  };
  const auto like = [](const Value* value) { return TensorType::unknown(value->type.dtype); };
  const auto gather = [&](Graph& into, Value* x, Value* indices, int64_t axis) {
    return add(into, "Gather", {x, indices}, {{"axis", axis}}, {like(x)});
  };

  Value *step = model.add_value({DType::Int64}), *goes_on = model.add_value({DType::Bool});
  Graph body{.inputs = {step, goes_on}, .name = "share"};
  Value* positions = integers({times, batch.old}, iota(0, times * batch.old));
  Value* own = gather(body, positions, step, 0)->outputs[0];
  for (const auto& [position, axis] : batch.axes) {
    Value* share = graph.inputs[position];
    Value* whole = graph.inputs[position] = model.add_value(share->type);
    whole->name = std::exchange(share->name, "");
    whole->declared = std::exchange(share->declared, nullptr);
    whole->type.shape[axis] = times * batch.old;
    share->producer = gather(body, whole, own, axis);
    share->producer->outputs = {share};
  }
  body.nodes = body.nodes + std::exchange(graph.nodes, {});
  body.outputs = std::vector{goes_on} + graph.outputs;

  Value* always = model.add_constant(Tensor::of(DType::Bool, {}, Ints{1}));
  Node* loop = add(graph, "Loop", {integers({}, {times}), always}, {}, mapped(graph.outputs, like));
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    Value* stacked = loop->outputs[i];
    const std::optional<int64_t> axis = batch.output_axes[i];
    const auto shares = mapped(iota(0, axis ? times : 1), [&](int64_t n) {
      return gather(graph, stacked, integers({}, {n}), 0)->outputs[0];
    });
    graph.outputs[i] =
        axis ? add(graph, "Concat", shares, {{"axis", *axis}}, {like(stacked)})->outputs[0]
             : shares[0];
    graph.ports[i].declared =
        std::make_shared<const Declaration>(Declaration{.dtype = graph.ports[i].declared->dtype});
  }
  body.ports.resize(body.outputs.size());
  loop->bodies["body"] = std::move(body);
}

}  // namespace onnxport::edit
