#include "verify/noise.h"

namespace onnxport {
namespace {

constexpr int kFirstOpsetThatBroadcasts = 7;

double rounding_noise(DType dtype) {
  if (dtype == DType::Float16) return 0x1p-10;
  return dtype == DType::BFloat16 ? 0x1p-7 : 0x1p-21;
}

/// Other constants may be sizes or settings, which must stay exact.
bool reads_weights(const Node& node) {
  return node.op.starts_with("Conv") || node.op == "Gemm" || node.op == "MatMul" ||
         node.op == "LSTM" || node.op == "GRU" || node.op == "Gather";
}

bool is_weight(const Value* value) {
  if (value == nullptr || !value->constant || value->constant->shape().size() < 2) return false;
  const DType dtype = value->constant->dtype();
  return is_float(dtype) && dtype != DType::BFloat16;
}

/// Numbers near 1 along the longest axis.
Tensor factors_for(const Tensor& weight, Random& random) {
  const auto longest = std::ranges::max_element(weight.shape());
  Ints shape(weight.shape().size(), 1);
  shape[longest - weight.shape().begin()] = *longest;
  return shaken(Tensor::of(weight.dtype(), shape, Ints(*longest, 1)), random);
}

}  // namespace

Tensor shaken(const Tensor& tensor, Random& random) {
  if (!is_float(tensor.dtype())) return tensor;
  std::normal_distribution<double> normal;
  std::vector<double> numbers = tensor.numbers();
  for (double& number : numbers) number *= 1 + rounding_noise(tensor.dtype()) * normal(random);
  return Tensor::of(tensor.dtype(), tensor.shape(), numbers);
}

Feed shaken(const Feed& feed, Random& random) {
  return mapped(feed, [&](const NamedTensor& input) {
    return NamedTensor{input.name, shaken(input.tensor, random)};
  });
}

bool shake_weights(Model& model, Random& random) {
  bool any = false;
  for_each_graph(model.graph, [&](Graph& graph) {
    std::vector<Node*> nodes;
    for (Node* node : graph.nodes) {
      for (Value*& input : node->inputs) {
        if (!reads_weights(*node) || node->opset < kFirstOpsetThatBroadcasts || !is_weight(input))
          continue;
        Value* factors = model.add_constant(factors_for(*input->constant, random));
        Node* product =
            nodes.emplace_back(model.add_node("Mul", {input, factors}, {}, {input->type}));
        product->opset = node->opset;
        input = product->outputs[0];
        any = true;
      }
      nodes.push_back(node);
    }
    graph.nodes = std::move(nodes);
  });
  return any;
}

}  // namespace onnxport
