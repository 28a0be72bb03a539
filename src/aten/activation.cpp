// Activations and dropout. ONNX Runtime has most of their own operators for float32 only.
#include <numbers>

#include "aten/network.h"
#include "aten/table.h"

namespace onnxport {
namespace {

Val sigmoid(Val x) { return op("Sigmoid", {x}); }
Val clip(Val x, Expr low, Expr high) { return elementwise("Clip", {x, low, high}); }
Val exp_minus_one(Val x) { return op("Exp", {x}) - 1; }
/// Whether an operator with a kernel for float32 only can take `x`, and `number` as an attribute.
bool fits_onnx(Val x, Expr number = 0) { return is_single_precision(x) && number.is_constant(); }

Val relu(Val x) { return is_float(x.dtype()) ? op("Relu", {x}) : maximum(x, 0); }
Val relu6(Val x) { return clip(x, 0, 6); }
Val silu(Val x) { return x * sigmoid(x); }
Val threshold(Val x, Expr limit, Expr value) { return where(x <= limit, value, x); }
Val hardshrink(Val x, Expr limit) { return where(op("Abs", {x}) <= limit, 0, x); }
Val softshrink(Val x, Expr limit) { return x - clip(x, -limit, limit); }

Val hardsigmoid(Val x) {
  if (!fits_onnx(x)) return relu6(x + 3) / 6;
  return op("HardSigmoid", {x}, {{"alpha", 1.0 / 6}, {"beta", 0.5}});
}

Val hardswish(Val x) { return fits_onnx(x) ? op("HardSwish", {x}) : x * hardsigmoid(x); }

Val leaky_relu(Val x, Expr slope) {
  if (!fits_onnx(x, slope)) return where(x > 0, x, x * slope);
  return op("LeakyRelu", {x}, {{"alpha", slope.number()}});
}

Val prelu(Val x, Val weight) {
  const Val slope = x.rank() < 2 ? reshape(weight, {}) : along(flatten(weight), 0, x.rank() - 1);
  return fits_onnx(x) ? op("PRelu", {x, slope}) : where(x > 0, x, x * slope);
}

Val elu(Val x, Expr alpha, Expr scale, Expr input_scale) {
  if (fits_onnx(x, alpha) && eq(input_scale, 1).is_true())
    return op("Elu", {x}, {{"alpha", alpha.number()}}) * scale;
  return where(x > 0, x, exp_minus_one(x * input_scale) * alpha) * scale;
}

Val celu(Val x, Expr alpha) { return elu(x, alpha, 1, true_div(1, alpha)); }
Val selu(Val x) {
  return elu(x, Expr::real(1.6732632423543772), Expr::real(1.0507009873554805), 1);
}

Val gelu(Val x, const std::string& approximate) {
  if (approximate == "tanh" && !fits_onnx(x)) {
    const Val inner = (x + x * x * x * 0.044715) * (std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
    return x * 0.5 * (op("Tanh", {inner}) + 1);
  }
  return op("Gelu", {x}, {{"approximate", approximate}});
}

/// log(1 + exp(x)), without overflow.
Val soft_relu(Val x) {
  if (fits_onnx(x)) return op("Softplus", {x});
  return relu(x) + op("Log", {op("Exp", {-op("Abs", {x})}) + 1});
}

Val softplus(Val x, Expr beta, Expr limit) {
  const Val scaled = x * beta, y = soft_relu(scaled) / beta;
  // From 17 on, the curve and the line are the same in float32.
  return fits_onnx(x) && ge(limit, 17).is_true() ? y : where(scaled > limit, x, y);
}

Val log_sigmoid(Val x) { return -soft_relu(-x); }
Val mish(Val x) { return fits_onnx(x) ? op("Mish", {x}) : x * op("Tanh", {soft_relu(x)}); }

Val glu(Val x, int64_t axis) {
  const Dim half = floor_div(x.dim(axis), 2);
  require(eq(x.dim(axis), 2 * half));
  const Vals halves =
      Builder::current().node("Split", {x, sizes({half, half})}, {{"axis", axis_in(x, axis)}}, 2);
  return halves[0] * sigmoid(halves[1]);
}

Val along_axis(const std::string& name, Val x, int64_t axis) {
  return reshape(op(name, {with_rank(x, 1)}, {{"axis", axis_in(x, axis)}}), x.shape());
}

Val softmax(Val x, int64_t axis) { return along_axis("Softmax", x, axis); }
Val log_softmax(Val x, int64_t axis) { return along_axis("LogSoftmax", x, axis); }

Val safe_softmax(Val x, int64_t axis) {
  const Val largest = reduce("ReduceMax", x, axes_in(x, {axis}), true);
  return where(equal(largest, -kInfinity), 0, softmax(x, axis));
}

void expect_not_random(bool is_random, std::string_view layer) {
  if (is_random)
    throw unsupported(fmt::format("{} in training mode", layer),
                      "call `model.eval()`, and pass `training=self.training` to functions");
}

Val dropout(Val x, Expr probability, bool train) {
  expect_not_random(train && decide(ne(probability, 0)), "dropout");
  return x;
}

Vals native_dropout(Val x, Expr probability, std::optional<bool> train) {
  return {dropout(x, probability, train.value_or(true)), full(x.shape(), 1, DType::Bool)};
}

Val rrelu(Val x, Expr lower, Expr upper, bool training) {
  expect_not_random(training, "rrelu");
  return leaky_relu(x, true_div(lower + upper, 2));
}

}  // namespace

void add_activation_lowerings(Table& table) {
  const auto add = [&](std::string_view names, const Lowering& lowering) {
    table.add(names, lowering, Promote::Arithmetic);
  };
  add("relu", relu);
  add("relu6", relu6);
  add("hardtanh", clip);
  add("silu", silu);
  add("threshold", threshold);
  add("hardshrink", hardshrink);
  add("softshrink", softshrink);
  add("hardsigmoid", hardsigmoid);
  add("hardswish", hardswish);
  add("leaky_relu", leaky_relu);
  add("prelu", prelu);
  add("rrelu", rrelu);
  add("elu", elu);
  add("celu", celu);
  add("selu", selu);
  add("gelu", gelu);
  add("softplus", softplus);
  add("log_sigmoid", log_sigmoid);
  add("mish", mish);
  add("glu", glu);
  add("softmax.int _softmax special_softmax", softmax);
  add("log_softmax.int _log_softmax special_log_softmax", log_softmax);
  add("_safe_softmax", safe_softmax);
  // Outside training these give the tensor itself.
  table.add_view("dropout feature_dropout alpha_dropout feature_alpha_dropout", dropout,
                 [](Written written) { return written.value; });
  table.add("native_dropout", native_dropout);
}

}  // namespace onnxport
