// Quantization, which gained axes in opset 13, blocks in 21 and mixed precision in 23.
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

bool is_quantizing(const Rewrite& n) { return n.node.op == "QuantizeLinear"; }

DType result_type(Rewrite& n) {
  if (const auto stated = n.attribute<int64_t>("output_dtype", 0); stated != 0)
    return static_cast<DType>(stated);
  if (!is_quantizing(n)) return n.any_rank(1).dtype();
  return n.operand(2) ? n.any_rank(2).dtype() : DType::UInt8;
}

Vals one_precision(Rewrite& n) {
  const std::string key = is_quantizing(n) ? "precision" : "output_dtype";
  if (n.has(key) && n.integer(key) == static_cast<int64_t>(n.any_rank(1).dtype()))
    n.node.attributes.erase(key);
  return {};
}

Vals type_by_zero_point(Rewrite& n) {
  if (n.integer("output_dtype") == 0) return {};
  const DType dtype = result_type(n);
  n.node.attributes.erase("output_dtype");
  if (n.operand(2)) return {};
  need(is_plain(dtype), "`output_dtype` came with opset 21");
  return n.with_inputs({n.operand(0), n.operand(1), full(n.input(1).shape(), 0, dtype)});
}

Vals without_saturation(Rewrite& n) {
  if (n.has("saturate") && is_plain(result_type(n))) n.node.attributes.erase("saturate");
  return {};
}

Vals one_scale(Rewrite& n) {
  need(n.predates(13) || n.input(1).numel() == 1, "it has a scale for each entry of an axis");
  n.node.attributes.erase("axis");
  return {};
}

/// A scale or a zero point, made to broadcast against `x`.
Val spread(Rewrite& n, Val x, Val parameter) {
  const int64_t block = n.attribute<int64_t>("block_size", 0);
  if (block == 0 && parameter.numel() == 1) return reshape(parameter, {});
  const int64_t axis = from_front(n.attribute<int64_t>("axis", 1), x.rank());
  if (block == 0) return along(parameter, axis, x.rank());
  return op("Gather", {parameter, arange(x.dim(axis)) / block}, {{"axis", axis}});
}

Val zero_point(Rewrite& n, DType dtype) {
  return n.operand(2) ? spread(n, n.input(0), cast(n.input(2), dtype)) : scalar(0, dtype);
}

Vals dequantize(Rewrite& n) {
  const Val x = n.input(0);
  const Val steps = cast(x, DType::Float32) - zero_point(n, DType::Float32);
  return {cast(steps * spread(n, x, cast(n.input(1), DType::Float32)), result_type(n))};
}

Vals quantize(Rewrite& n) {
  static const std::map<DType, std::pair<int, int>> kLimits = {{DType::UInt8, {0, 255}},
                                                               {DType::Int8, {-128, 127}},
                                                               {DType::UInt16, {0, 65535}},
                                                               {DType::Int16, {-32768, 32767}}};
  const DType dtype = result_type(n);
  need(kLimits.contains(dtype), fmt::format("it has no older form for {}", name_of(dtype)));
  const auto stated = static_cast<DType>(n.attribute<int64_t>("precision", 0));
  const DType precision = stated != DType::Unknown ? stated : n.input(1).dtype();
  const Val x = n.input(0), ratio = cast(x, precision) / spread(n, x, cast(n.input(1), precision));
  const Val steps = op("Round", {cast(ratio, DType::Float32)}) + zero_point(n, DType::Float32);
  return {
      cast(elementwise("Clip", {steps, kLimits.at(dtype).first, kLimits.at(dtype).second}), dtype)};
}

/// Its scales could be only float32 before opset 21, and it computes in float32 either way.
Vals quantized_matmul(Rewrite& n) {
  if (n.any_rank(1).dtype() == DType::Float32) return {};
  Vals inputs = n.operands();
  for (const size_t scale : {1, 4, 6}) inputs[scale] = cast(n.any_rank(scale), DType::Float32);
  return n.again(inputs);
}

}  // namespace

void add_quantize_rules(Rules& rules) {
  rules.down({"DequantizeLinear", "QuantizeLinear"}, 23, one_precision);
  rules.down({"QuantizeLinear"}, 21, type_by_zero_point);
  rules.down({"QuantizeLinear"}, 19, without_saturation);
  rules.down({"DequantizeLinear", "QuantizeLinear"}, 13, one_scale);
  rules.formula({"DequantizeLinear"}, dequantize);
  rules.formula({"QuantizeLinear"}, quantize);
  rules.formula({"QLinearMatMul"}, quantized_matmul);
}

}  // namespace onnxport::opset
