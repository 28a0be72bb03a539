// Functions of one tensor, element by element.
#include <cmath>
#include <numbers>

#include "aten/numerics.h"
#include "aten/table.h"

namespace onnxport {
namespace {

using std::numbers::pi;

Val exp(Val x) { return op("Exp", {x}); }
Val log(Val x) { return op("Log", {x}); }

Val sign(Val x) {
  // Sign keeps NaN, where PyTorch gives 0.
  return op("Sign", {is_float(x.dtype()) ? where(is_nan(x), 0, x) : x});
}

Val round_to_decimals(Val x, int64_t decimals) {
  const double scale = std::pow(10.0, std::abs(decimals));
  if (!is_float(x.dtype())) return x;
  return decimals < 0 ? op("Round", {x / scale}) * scale : op("Round", {x * scale}) / scale;
}

/// Unlike exp(x) - 1, this keeps its digits near 0.
Val expm1(Val x) { return op("Tanh", {x * 0.5}) * (exp(x) + 1); }

Val logit(Val x, std::optional<double> margin) {
  if (margin) x = where(x < *margin, *margin, minimum(x, 1 - *margin));
  return log(x / (1 - x));
}

Val sinc(Val x) { return where(equal(x, 0), 1, op("Sin", {x * pi}) / (x * pi)); }

double largest_finite(DType dtype) {
  if (dtype == DType::Float16) return 65504;
  if (dtype == DType::BFloat16) return 0x1.fep127;
  if (dtype == DType::Float32) return std::numeric_limits<float>::max();
  return std::numeric_limits<double>::max();
}

Val nan_to_num(ResultType dtype, Val x, std::optional<double> nan, std::optional<double> above,
               std::optional<double> below) {
  if (!is_float(dtype)) return x;
  Val y = where(is_nan(x), nan.value_or(0), x);
  y = where(equal(x, kInfinity), above.value_or(largest_finite(dtype)), y);
  return where(equal(x, -kInfinity), below.value_or(-largest_finite(dtype)), y);
}

}  // namespace

void add_unary_lowerings(Table& table) {
  using Names = std::initializer_list<std::pair<const char*, const char*>>;
  const auto formula = [&](std::string_view names, Lowering lowering) {
    table.add(names, std::move(lowering), Promote::Arithmetic);
  };
  for (const auto& [names, name] : Names{{"abs absolute", "Abs"},
                                         {"neg negative", "Neg"},
                                         {"reciprocal", "Reciprocal"},
                                         {"sqrt", "Sqrt"},
                                         {"exp", "Exp"},
                                         {"log", "Log"},
                                         {"sin", "Sin"},
                                         {"cos", "Cos"},
                                         {"tanh", "Tanh"},
                                         {"sigmoid special_expit", "Sigmoid"},
                                         {"tan", "Tan"},
                                         {"sinh", "Sinh"},
                                         {"cosh", "Cosh"},
                                         {"asin arcsin", "Asin"},
                                         {"acos arccos", "Acos"},
                                         {"atan arctan", "Atan"},
                                         {"asinh arcsinh", "Asinh"},
                                         {"acosh arccosh", "Acosh"},
                                         {"atanh arctanh", "Atanh"},
                                         {"erf special_erf", "Erf"}})
    formula(names, [name = name](Val x) { return op(name, {x}); });
  for (const auto& [names, name] : Names{{"floor", "Floor"}, {"ceil", "Ceil"}, {"round", "Round"}})
    formula(names, [name = name](Val x) { return is_float(x.dtype()) ? op(name, {x}) : x; });
  for (const auto& [names, factor] : {std::pair{"deg2rad", pi / 180}, {"rad2deg", 180 / pi}})
    formula(names, [factor = factor](Val x) { return x * factor; });
  for (const auto& [names, base] : {std::pair{"log2", 2.0}, {"log10", 10.0}})
    formula(names, [base = base](Val x) {
      // In float32 the quotient misses whole results, and floor(log2(x)) is common.
      return log(cast(x, DType::Float64)) / std::log(base);
    });

  formula("round.decimals special_round", round_to_decimals);
  formula("trunc fix", truncated);
  formula("frac", +[](Val x) { return x - truncated(x); });
  formula("sign sgn", sign);
  formula("square", +[](Val x) { return x * x; });
  formula("rsqrt", +[](Val x) { return op("Reciprocal", {op("Sqrt", {x})}); });
  formula("exp2 special_exp2", +[](Val x) { return elementwise("Pow", {2, x}); });
  formula("expm1 special_expm1", expm1);
  formula("log1p special_log1p", log_one_plus);
  formula("logit special_logit", logit);
  formula("sinc special_sinc", sinc);
  formula("nan_to_num", nan_to_num);
}

}  // namespace onnxport
