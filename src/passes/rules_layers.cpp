// Rules that move neighbouring operators into a convolution or a matrix product.
#include <cmath>

#include "passes/rules.h"

namespace onnxport::passes {
namespace {

using Numbers = std::vector<double>;

bool is_finite(const Numbers& numbers) {
  return std::ranges::all_of(numbers,
                             [](double x) { return std::isfinite(static_cast<float>(x)); });
}

/// A constant that broadcasts along nothing but the channels of `x`, as one number for each.
std::optional<Numbers> by_channel(Val constant, Val x) {
  if (!constant->constant || constant.rank() > x.rank()) return std::nullopt;
  for (int64_t back = 1; back <= constant.rank(); ++back)
    if (constant.dim(-back) != 1 && (back != x.rank() - 1 || constant.dim(-back) != x.dim(1)))
      return std::nullopt;
  const Numbers numbers = constant->constant->numbers();
  return numbers.size() == 1 ? Numbers(x.dim(1).integer(), numbers[0]) : numbers;
}

/// A layer with constant float32 weights that only `x` comes from. Narrower weights would round.
Op layer_behind(Val x) {
  for (const char* name : {"Conv", "ConvTranspose", "Gemm"}) {
    Op layer = only_for(x, name);
    if (layer && layer[1]->constant && (!layer[2] || layer[2]->constant) &&
        x.dtype() == DType::Float32 && x->type.ranked && x.rank() == layer[1].rank() &&
        x.rank() >= 2 && x.dim(1).is_constant() && layer[1].numel() != 0)
      return layer;
  }
  return {};
}

Val stored_like(Val old, const Tensor& tensor) {
  Value* value = rewriter().model().add_constant(tensor);
  if (old) value->name = old->name;
  return value;
}

/// The weight with each output channel scaled; empty if that overflows.
Val scaled_weight(const Op& layer, const Numbers& scale) {
  const Tensor weight = layer[1]->constant->copy();
  const Ints& shape = weight.shape();
  const bool by_rows = layer->op == "Conv" || layer.integer("transB", 0) != 0;
  const int64_t groups = layer.integer("group", 1), kernel = weight.numel() / (shape[0] * shape[1]);
  expect(groups > 0 && shape[0] % groups == 0, "the groups do not fit the weight");
  const auto scaled = std::make_shared<std::vector<float>>(weight.numel());
  const auto* from = reinterpret_cast<const float*>(weight.data());
  float* to = scaled->data();
  for (int64_t row = 0; row < shape[0]; ++row) {
    const int64_t group = row / (shape[0] / groups);
    for (int64_t column = 0; column < shape[1]; ++column) {
      const double factor = scale.at(by_rows ? row : group * shape[1] + column);
      for (int64_t i = 0; i < kernel; ++i) *to++ = static_cast<float>(*from++ * factor);
    }
  }
  if (!std::ranges::all_of(*scaled, [](float x) { return std::isfinite(x); })) return {};
  return stored_like(layer[1], {DType::Float32, shape, weight.strides(), scaled->data(), scaled});
}

/// `layer * scale + shift`, as one layer. Either list may be empty.
Val with_affine(const Op& layer, const Numbers& scale, const Numbers& shift) {
  const Val x = layer.result();
  const int64_t channels = x.dim(1).integer();
  std::optional<Numbers> bias = Numbers(channels, 0);
  if (layer[2])
    bias = layer->op == "Gemm" ? by_channel(layer[2], x) : layer[2]->constant->numbers();
  if (!bias || std::ssize(*bias) != channels || layer[1].dtype() != DType::Float32) return {};
  const double beta = layer->attribute("beta", 1.0);
  for (int64_t i = 0; i < channels; ++i)
    (*bias)[i] =
        (*bias)[i] * beta * (scale.empty() ? 1 : scale[i]) + (shift.empty() ? 0 : shift[i]);
  const double bytes = static_cast<double>(layer[1]->constant->byte_size());
  if (!is_finite(*bias) || (!scale.empty() && !rewriter().is_worth_storing(*x->producer, bytes)))
    return {};
  Vals inputs = {layer[0], scale.empty() ? layer[1] : scaled_weight(layer, scale)};
  if (!inputs[1]) return {};
  if (layer[2] || !shift.empty())
    inputs.push_back(stored_like(layer[2], Tensor::of(DType::Float32, {channels}, *bias)));
  return layer.with(inputs, {}, {"beta"});
}

Val arithmetic_into_layer(const Op& op) {
  const auto absorb = [&](Val x, Val constant) -> Val {
    const Op layer = constant->constant ? layer_behind(x) : Op();
    const auto numbers = layer ? by_channel(constant, x) : std::nullopt;
    if (!numbers) return {};
    if (op->op == "Add") return with_affine(layer, {}, *numbers);
    if (op->op == "Sub") return with_affine(layer, {}, mapped(*numbers, std::negate()));
    return with_affine(
        layer, op->op == "Mul" ? *numbers : mapped(*numbers, [](double n) { return 1 / n; }), {});
  };
  return op->op == "Add" || op->op == "Mul" ? in_either_order(op, absorb) : absorb(op[0], op[1]);
}

Val batch_norm_into_layer(const Op& op) {
  const Op layer = layer_behind(op[0]);
  const auto fits = [&](Val each) { return each->constant && each.shape() == Dims{op[0].dim(1)}; };
  if (!layer || op.integer("training_mode", 0) != 0 || op->outputs.size() != 1 ||
      !std::ranges::all_of(part(op.inputs(), 1), fits))
    return {};
  Numbers scale = op[1]->constant->numbers(), shift = op[2]->constant->numbers();
  const Numbers mean = op[3]->constant->numbers(), variance = op[4]->constant->numbers();
  for (size_t i = 0; i < scale.size(); ++i) {
    scale[i] /= std::sqrt(variance[i] + op->attribute("epsilon", 1e-5));
    shift[i] -= mean[i] * scale[i];
  }
  return with_affine(layer, scale, shift);
}

Val pad_into_conv(const Op& op) {
  const Op pad = made_by(op[0], "Pad");
  const auto amounts = pad && are_typed({pad[0]}) ? integers_in(pad[1]) : std::nullopt;
  if (!amounts || pad->attribute<std::string>("mode", "constant") != "constant" ||
      (pad[2] && number_in(pad[2]) != 0))
    return {};
  const auto automatic = op->attribute<std::string>("auto_pad", "NOTSET");
  const Ints axes = axes_of(pad.request(), 3);
  const int64_t spatial = pad[0].rank() - 2;
  if ((automatic != "NOTSET" && automatic != "VALID") || amounts->size() != 2 * axes.size())
    return {};
  Ints pads = op->attribute("pads", Ints(2 * spatial, 0));
  for (size_t i = 0; i < amounts->size(); ++i) {
    const int64_t amount = (*amounts)[i], axis = axes[i % axes.size()];
    if (amount == 0) continue;
    if (amount < 0 || axis < 2) return {};
    int64_t& total = pads.at(axis - 2 + (i < axes.size() ? 0 : spatial));
    total = (Dim(total) + amount).integer();
  }
  return op.with(Vals{pad[0]} + part(op.inputs(), 1), {{"pads", pads}}, {"auto_pad"});
}

Val bias_into_product(const Op& op) {
  return in_either_order(op, [&](Val x, Val bias) -> Val {
    const Op matmul = only_for(x, "MatMul"), product = matmul ? matmul : only_for(x, "Gemm");
    if (!product || product[2] || !are_typed({product[0], product[1], bias, x, op.result()}))
      return {};
    // Runtimes look for a quantized MatMul as it is.
    if (product[0].rank() != 2 || product[1].rank() != 2 || x.dtype() != DType::Float32 ||
        made_by(product[1], "DequantizeLinear") || op.result().shape() != x.shape())
      return {};
    const Vals inputs = {product[0], product[1], bias};
    return matmul ? onnxport::op("Gemm", inputs) : product.with(inputs, {}, {"beta"});
  });
}

Val transpose_into_gemm(const Op& op) {
  for (const auto& [input, flag] : {std::pair(0, "transA"), {1, "transB"}}) {
    const Op transpose = made_by(op[input], "Transpose");
    if (!transpose || transpose->attribute("perm", Ints{1, 0}) != Ints{1, 0}) continue;
    Vals inputs = op.inputs();
    inputs[input] = transpose[0];
    return op.with(inputs, {{flag, op.integer(flag, 0) == 0 ? 1 : 0}});
  }
  return {};
}

}  // namespace

Rules layer_rules() {
  return {
      {"arithmetic-into-layer", {"Add", "Sub", "Mul", "Div"}, arithmetic_into_layer},
      {"batch-norm-into-layer", {"BatchNormalization"}, batch_norm_into_layer},
      {"pad-into-conv", {"Conv"}, pad_into_conv},
      {"bias-into-product", {"Add"}, bias_into_product},
      {"transpose-into-gemm", {"Gemm"}, transpose_into_gemm},
  };
}

}  // namespace onnxport::passes
