// Shape rules of operators that keep or broadcast their inputs' shapes.
#include "ops/inference.h"

namespace onnxport {
namespace {

Dims broadcast_inputs(const Request& r) {
  Dims shape;
  for (const Val input : r.inputs)
    if (input) shape = broadcast(shape, input.shape());
  return shape;
}

Types like_input(const Request& r) { return {r.input(0)->type}; }
Types like_first_of_one_dtype(const Request& r) { return {{common_dtype(r), r.input(0).shape()}}; }

Types real_function(const Request& r) {
  expect(is_float(r.input(0).dtype()), "the input must hold floats");
  return like_first_of_one_dtype(r);
}

Types arithmetic(const Request& r) {
  expect(common_dtype(r) != DType::Bool, "the inputs must hold numbers");
  return {{r.input(0).dtype(), broadcast_inputs(r)}};
}

Types logic(const Request& r) {
  expect(common_dtype(r) == DType::Bool, "the inputs must hold bools");
  return {{DType::Bool, broadcast_inputs(r)}};
}

Types predicate(const Request& r) {
  expect(common_dtype(r) != DType::Bool || r.op == "Equal", "the inputs must hold numbers");
  return {{DType::Bool, broadcast_inputs(r)}};
}

Types power(const Request& r) { return {{r.input(0).dtype(), broadcast_inputs(r)}}; }

Types cast(const Request& r) {
  expect(r.attributes.contains("to"), "`to` is missing");
  return {{static_cast<DType>(r.attribute<int64_t>("to", 0)), r.input(0).shape()}};
}

Types where(const Request& r) {
  expect(r.input(0).dtype() == DType::Bool, "the condition must hold bools");
  return {{common_dtype(r, 1), broadcast_inputs(r)}};
}

}  // namespace

void add_elementwise_rules(ShapeRules& rules) {
  rules.add({"Identity", "CumSum", "Trilu"}, like_input);
  rules.add({"Clip", "PRelu"}, like_first_of_one_dtype);
  rules.add({"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Sin", "Sinh", "Tan",
             "Tanh"},
            real_function);
  rules.add({"Ceil", "Erf", "Exp", "Floor", "Log", "Reciprocal", "Round", "Sqrt"}, real_function);
  rules.add({"Celu", "Elu", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "Selu",
             "Shrink", "Sigmoid", "Softplus", "Softsign", "ThresholdedRelu"},
            real_function);
  rules.add({"Softmax", "LogSoftmax", "Hardmax", "LpNormalization", "LRN"}, real_function);
  rules.add({"Abs", "Neg", "Relu", "Sign", "Add", "Sub", "Mul", "Div", "Mod", "Max", "Min", "Mean",
             "Sum"},
            arithmetic);
  rules.add({"BitShift", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor"}, arithmetic);
  rules.add({"And", "Not", "Or", "Xor"}, logic);
  rules.add({"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "IsInf", "IsNaN"},
            predicate);
  rules.add({"Pow"}, power);
  rules.add({"Cast"}, cast);
  rules.add({"CastLike"},
            [](const Request& r) -> Types { return {{r.input(1).dtype(), r.input(0).shape()}}; });
  rules.add({"Where"}, where);
}

}  // namespace onnxport
