// Shape rules of quantized operators.
#include "ops/inference.h"

namespace onnxport {
namespace {

DType output_dtype(const Request& r, DType otherwise) {
  const auto named = r.attribute<int64_t>("output_dtype", 0);
  return named != 0 ? static_cast<DType>(named) : otherwise;
}

Types quantize(const Request& r) {
  const Val zero_point = r.input(2);
  return {{zero_point ? zero_point.dtype() : output_dtype(r, DType::UInt8), r.input(0).shape()}};
}

Types dequantize(const Request& r) {
  return {{output_dtype(r, r.input(1).dtype()), r.input(0).shape()}};
}

Types quantize_dynamically(const Request& r) {
  return {{DType::UInt8, r.input(0).shape()}, {DType::Float32, {}}, {DType::UInt8, {}}};
}

Types integer_matmul(const Request& r) {
  return {{DType::Int32, matrix_product(r.input(0), r.input(1))}};
}
Types integer_conv(const Request& r) { return {{DType::Int32, convolved(r, r.input(1))}}; }

// Each factor comes with its scale and zero point, and then come those of the result.
Types linear_matmul(const Request& r) {
  return {{r.input(7).dtype(), matrix_product(r.input(0), r.input(3))}};
}
Types linear_conv(const Request& r) { return {{r.input(7).dtype(), convolved(r, r.input(3))}}; }

}  // namespace

void add_quantized_rules(ShapeRules& rules) {
  rules.add({"QuantizeLinear"}, quantize);
  rules.add({"DequantizeLinear"}, dequantize);
  rules.add({"DynamicQuantizeLinear"}, quantize_dynamically);
  rules.add({"MatMulInteger"}, integer_matmul);
  rules.add({"ConvInteger"}, integer_conv);
  rules.add({"QLinearMatMul"}, linear_matmul);
  rules.add({"QLinearConv"}, linear_conv);
}

}  // namespace onnxport
