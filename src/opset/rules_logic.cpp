// Truth values, for runtimes that lack operators for them or cannot store them.
#include <cfloat>

#include "opset/rules.h"

namespace onnxport::opset {
namespace {

Val as_number(Val flag) { return cast(flag, DType::Float32); }
Val as_flag(Val number) { return number > 0.5; }

/// Each constant truth value is compared out of a number when the file runs.
Vals without_constant_flags(Rewrite& n) {
  const auto is_constant_flag = [](Val x) { return x && x->constant && x.dtype() == DType::Bool; };
  const Vals inputs = n.operands();
  if (std::ranges::none_of(inputs, is_constant_flag)) return {};
  const Vals results = n.again(mapped(inputs, [&](Val x) {
    if (!is_constant_flag(x)) return x;
    const Tensor numbers = Tensor::of(DType::Float32, x->constant->shape(), x->constant->numbers());
    return typed("Greater",
                 {Builder::current().constant(numbers), scalar(Expr::real(0.5), DType::Float32)},
                 {}, x->type);
  }));
  results[0]->type = n.node.outputs[0]->type;
  return results;
}

Vals in_numbers(Rewrite& n) {
  if (n.any_rank(0).dtype() != DType::Bool) return {};
  const Val a = as_number(n.any_rank(0));
  if (n.node.op == "Not") return {as_flag(1 - a)};
  const Val b = as_number(n.any_rank(1)), differ = (a - b) * (a - b);
  return {as_flag(n.node.op == "And"   ? a * b
                  : n.node.op == "Or"  ? a + b
                  : n.node.op == "Xor" ? differ
                                       : 1 - differ)};
}

/// Picks each element from both sides joined. Multiplying by the flags would spread NaN.
Vals where_by_gather(Rewrite& n) {
  if (!n.has_limits()) return {};
  const Dims shape = op("Where", {n.input(0), n.input(1), n.input(2)}).shape();
  const auto places_in = [&](Val x) { return reshape(arange(x.numel()), x.shape()); };
  const Val yes = places_in(n.input(1)), no = places_in(n.input(2)) + n.input(1).numel();
  const Val places = no + (yes - no) * cast(n.input(0), DType::Int64);
  return {
      op("Gather", {concat({flatten(n.input(1)), flatten(n.input(2))}, 0), expand(places, shape)})};
}

Vals is_inf_in_float32(Rewrite& n) {
  if (n.any_rank(0).dtype() == DType::Float64) return {};
  const Val x = cast(n.any_rank(0), DType::Float32);
  return {(x > (n.integer("detect_positive") != 0 ? FLT_MAX : kInfinity)) |
          (x < (n.integer("detect_negative") != 0 ? -FLT_MAX : -kInfinity))};
}

Vals equal_integers(Rewrite& n) {
  const Val a = n.any_rank(0), b = n.any_rank(1);
  if (!n.has_limits() || !is_plain(a.dtype()) || is_float(a.dtype()) || a.dtype() == DType::Bool)
    return {};
  return {~((a < b) | (a > b))};
}

}  // namespace

void add_logic_rules(Rules& rules) {
  rules.formula({"And", "Equal", "Or", "Where", "Xor"}, without_constant_flags);
  rules.formula({"And", "Equal", "Not", "Or", "Xor"}, in_numbers);
  rules.formula({"Where"}, where_by_gather);
  rules.formula({"IsInf"}, is_inf_in_float32);
  rules.formula({"Equal"}, equal_integers);
}

}  // namespace onnxport::opset
