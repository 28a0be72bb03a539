#include "edit/samples.h"

#include "ops/inference.h"
#include "ops/propagate.h"

namespace onnxport::edit {
namespace {

/// `names` has a space on both sides of each.
bool is_among(const Node& node, std::string_view names) {
  return names.find(" " + node.op + " ") != std::string_view::npos;
}

constexpr std::string_view kElementwise =
    " Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr"
    " BitwiseXor Cast Ceil Celu Clip Cos Cosh Div Elu Equal Erf Exp Floor Gelu Greater"
    " GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Less LessOrEqual Log Max"
    " Mean Min Mish Mod Mul Neg Not Or PRelu Pow Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin"
    " Sinh Softplus Softsign Sqrt Sub Sum Swish Tan Tanh ThresholdedRelu Where Xor ";
/// To work along an axis, these must change its length or remove it.
constexpr std::string_view kToldByShape =
    " ArgMax ArgMin CastLike Concat DequantizeLinear Einsum Expand Flatten Gemm MatMul"
    " MatMulInteger OneHot QLinearMatMul QuantizeLinear Reshape Split Squeeze Tile Transpose"
    " Unsqueeze ";
constexpr std::string_view kBatchFirst =
    " AveragePool BatchNormalization Col2Im Conv ConvInteger ConvTranspose DepthToSpace"
    " GlobalAveragePool GlobalLpPool GlobalMaxPool GroupNormalization InstanceNormalization LRN"
    " LpPool MaxPool QLinearConv Resize STFT SpaceToDepth Upsample ";
/// Before this opset, Softmax and its kin work on all axes from `axis` on.
constexpr int kSoftmaxOnOneAxis = 13;

bool leaves_alone(const Request& r, int64_t axis) {
  if (r.op == "Slice")
    return std::ranges::all_of(cuts_of(r), [&](const Cut& cut) {
      return cut.axis != axis || (cut.begin == 0 && cut.step == 1);
    });
  if (r.op == "CumSum") return wrap_axis(integers_of(r.input(1)).at(0), r.input(0).rank()) != axis;
  const Ints padded = axes_of(r, 3);
  const auto found = std::ranges::find(padded, axis);
  return found == padded.end() || elements_of(r.input(1)).at(found - padded.begin()) == 0;
}

/// All inputs do, but for an attention mask that is broadcast along it.
bool share_first_axis(const Request& r) {
  return std::ranges::all_of(r.inputs, [&](Val x) {
    if (!x) return true;
    if (x.is(r.input(3)) && x->type.ranked && (x.rank() < 4 || x.dim(0) == 1))
      return x.rank() == 0 || x.dim(0) != r.input(0).dim(0);
    return x.rank() > 0 && x.dim(0) == r.input(0).dim(0);
  });
}

bool keeps_apart(const Node& node, const Request& r, size_t input, int64_t axis) {
  if (is_elementwise(node) || is_among(node, kToldByShape) || node.op.starts_with("Reduce"))
    return true;
  if (is_recurrent(node)) return axis == (input == 4 ? 0 : 1);
  if (is_among(node, " Attention GridSample ")) return axis == 0 && share_first_axis(r);
  if (node.op == "Dropout") {
    const Val trains = r.input(2);
    return !trains || (trains->elements && trains->elements->at(0).is_false());
  }
  if (is_among(node, " GatherElements ScatterElements "))
    return axis != axis_of(r, 0) && r.input(0).dim(axis) == r.input(1).dim(axis);
  if (node.op == "Gather") return input == 1 || axis != axis_of(r, 0);
  if (input != 0) return false;
  if (is_among(node, kBatchFirst)) {
    const bool has_statistics_or_indices = std::any_of(node.outputs.begin() + 1, node.outputs.end(),
                                                       [](Value* v) { return !v->omitted; });
    return axis == 0 && !has_statistics_or_indices;
  }
  if (is_among(node, " Hardmax LogSoftmax Softmax "))
    return node.opset < kSoftmaxOnOneAxis ? axis < axis_of(r, 1) : axis != axis_of(r, -1);
  if (is_among(node, " LayerNormalization RMSNormalization ")) return axis < axis_of(r, -1);
  if (is_among(node, " LpNormalization TopK ")) return axis != axis_of(r, -1);
  if (node.op == "Trilu") return axis < r.input(0).rank() - 2;
  return is_among(node, " CumSum Pad Slice ") && is_current(node) && leaves_alone(r, axis);
}

}  // namespace

bool is_elementwise(const Node& node) { return is_among(node, kElementwise); }
bool is_recurrent(const Node& node) { return is_among(node, " GRU LSTM RNN "); }

bool keeps_apart(const Node& node, size_t input, int64_t axis) {
  const Vals inputs(node.inputs.begin(), node.inputs.end());
  try {
    return keeps_apart(node, {node.op, inputs, node.attributes, node.outputs.size()}, input, axis);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace onnxport::edit
