#include "half/kinds.h"

#include <sstream>
#include <unordered_map>

#include "ops/schema.h"

namespace onnxport::half {
namespace {

/// Sums this short are transforms of points, which gain nothing from float16.
constexpr int64_t kLongestGeometricSum = 4;

constexpr std::pair<Work, const char*> kOperators[] = {
    {Work::Product, "Conv ConvTranspose Einsum Gemm MatMul"},
    {Work::Moving,
     "Abs Cast CenterCropPad Clip Compress Concat ConstantOfShape DepthToSpace Dropout Expand "
     "Flatten Gather GatherElements GatherND GlobalMaxPool Identity Max MaxPool Min Neg Pad "
     "ReduceMax ReduceMin Relu Reshape ReverseSequence Scatter ScatterElements ScatterND Slice "
     "SpaceToDepth Split Squeeze Tile Transpose Trilu Unsqueeze Where"},
    {Work::Arithmetic,
     "Add AveragePool Celu Div Elu Erf Gelu HardSigmoid HardSwish LeakyRelu Mean Mish Mul PRelu "
     "Resize RotaryEmbedding Selu Sigmoid Softsign Sub Sum Swish Tanh Upsample"},
    {Work::Reading, "IsNaN Shape Size"},
    {Work::Norm,
     "BatchNormalization GroupNormalization InstanceNormalization LRN LayerNormalization "
     "LpNormalization MeanVarianceNormalization RMSNormalization"},
    {Work::Softmax, "Attention LogSoftmax Softmax"},
    {Work::Sum,
     "Col2Im CumSum DFT GlobalAveragePool GlobalLpPool LpPool ReduceL1 ReduceL2 ReduceLogSum "
     "ReduceLogSumExp ReduceMean ReduceProd ReduceSum ReduceSumSquare STFT"},
    {Work::Steep, "Acos Acosh Asin Atan Atanh Cosh Exp Log Pow Reciprocal Sinh Softplus Sqrt"},
    {Work::Positional,
     "AffineGrid Ceil Cos DeformConv Floor GridSample MaxRoiPool Mod NonMaxSuppression Range "
     "RoiAlign Round Sin Tan"},
    {Work::Deciding,
     "ArgMax ArgMin Equal Greater GreaterOrEqual Hardmax Less LessOrEqual NonZero Sign TopK "
     "Unique"},
    {Work::Recurrent, "GRU LSTM RNN"},
    {Work::Control, "If Loop"}};

Work listed_work(const std::string& op) {
  static const auto kByName = [] {
    std::unordered_map<std::string, Work> table;
    for (const auto& [work, names] : kOperators) {
      std::istringstream words(names);
      for (std::string name; words >> name;) table.emplace(name, work);
    }
    return table;
  }();
  const auto found = kByName.find(op);
  return found == kByName.end() ? Work::Other : found->second;
}

bool is_well_formed(const Node& node) {
  const OpSchema* schema = find_schema(node);
  if (schema == nullptr || node.outputs.empty() || std::ssize(node.inputs) < schema->min_inputs)
    return false;
  const auto body = [&](const char* key) {
    return node.bodies.contains(key) ? &node.bodies.at(key) : nullptr;
  };
  if (node.op == "If")
    return std::ranges::all_of(
        std::array{body("then_branch"), body("else_branch")},
        [&](auto side) { return side != nullptr && side->outputs.size() == node.outputs.size(); });
  if (node.op == "Loop")
    return body("body") != nullptr && node.inputs.size() >= 2 &&
           body("body")->inputs.size() == node.inputs.size() &&
           body("body")->outputs.size() == node.outputs.size() + 1 &&
           node.outputs.size() + 2 >= node.inputs.size();
  for (size_t i = 0; i < node.inputs.size(); ++i)
    if (const auto* parameter = schema->input(i);
        parameter == nullptr ||
        (node.inputs[i] == nullptr && parameter->arity != OpSchema::Arity::Optional))
      return false;
  return true;
}

Work work_of_cast(const Node& node) {
  const DType to = node.outputs[0]->type.dtype;
  if (to == DType::Float32) return Work::Moving;
  if (to == DType::Bool) return Work::Deciding;
  return is_float(to) ? Work::Reading : is_plain(to) ? Work::Positional : Work::Other;
}

}  // namespace

Work work_of(const Node& node) {
  const Work work = listed_work(node.op);
  if (work == Work::Other || !is_well_formed(node)) return Work::Other;
  if (node.op == "Cast") return work_of_cast(node);
  if (node.op == "Div" && !node.inputs[1]->constant) return Work::Steep;
  if (node.op == "Mul" && node.inputs[0] == node.inputs[1]) return Work::Steep;
  if (node.op.starts_with("Scatter") && node.attribute<std::string>("reduction", "none") != "none")
    return Work::Sum;
  if (const auto inner = inner_size(node);
      inner && inner->is_constant() && inner->integer() <= kLongestGeometricSum)
    return Work::Arithmetic;
  return work;
}

bool is_ordinary(Work work) {
  return work == Work::Product || work == Work::Moving || work == Work::Arithmetic;
}

bool is_operand(const Node& node, size_t position) {
  const OpSchema* schema = find_schema(node);
  if (schema == nullptr || node.inputs[position] == nullptr) return false;
  const OpSchema::Parameter *input = schema->input(position), *result = schema->output(0);
  return node.op == "Cast" ||
         (input != nullptr && result != nullptr && input->constraint == result->constraint);
}

std::vector<Value*> operands_of(const Node& node) {
  std::vector<Value*> operands;
  for (size_t i = 0; i < node.inputs.size(); ++i)
    if (is_operand(node, i)) operands.push_back(node.inputs[i]);
  return operands;
}

bool uses_full(const Node& node) {
  return std::ranges::any_of(node.inputs, is_full) || std::ranges::any_of(node.outputs, is_full);
}

std::optional<Dim> inner_size(const Node& node) {
  if (node.op != "MatMul" && node.op != "Gemm") return std::nullopt;
  const Dims &a = node.inputs[0]->type.shape, &b = node.inputs[1]->type.shape;
  const auto from_back = [](const Dims& shape, size_t place) -> std::optional<Dim> {
    if (shape.empty()) return std::nullopt;
    return shape[shape.size() - std::min(place, shape.size())];
  };
  const auto in_a = from_back(a, node.attribute<int64_t>("transA", 0) != 0 ? 2 : 1);
  const auto in_b = from_back(b, node.attribute<int64_t>("transB", 0) != 0 ? 1 : 2);
  return !in_a || (in_b && (in_b->is_constant() || is_anonymous(*in_a))) ? in_b : in_a;
}

std::vector<Passage> passages_into(const Node& node) {
  std::vector<Passage> passages;
  for (size_t i = 2; node.op == "Loop" && i < node.inputs.size(); ++i)
    if (node.inputs[i] != nullptr)
      passages.push_back({node.inputs[i], node.bodies.at("body").inputs[i]});
  return passages;
}

std::vector<Passage> passages_out_of(const Node& node) {
  std::vector<Passage> passages;
  // The body of a Loop takes a count and a condition first, and gives a condition first.
  const size_t first = node.op == "Loop" ? 1 : 0;
  for (const auto& [key, body] : node.bodies)
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      passages.push_back({body.outputs[first + i], node.outputs[i]});
      if (i + 2 >= body.inputs.size()) continue;
      passages.push_back({body.outputs[first + i], body.inputs[i + 2]});
      passages.push_back({body.inputs[i + 2], node.outputs[i]});
    }
  return passages;
}

void walk(const Graph& graph, const std::function<void(Node&)>& visit,
          const std::function<void(Passage)>& pass) {
  for (Node* node : graph.nodes) {
    if (!node->bodies.empty() && work_of(*node) == Work::Control) {
      std::ranges::for_each(passages_into(*node), pass);
      for (const auto& [key, body] : node->bodies) walk(body, visit, pass);
      std::ranges::for_each(passages_out_of(*node), pass);
    }
    visit(*node);
  }
}

}  // namespace onnxport::half
