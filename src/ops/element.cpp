#include "ops/element.h"

#include <cmath>

#include "ops/ops.h"

namespace onnxport {
namespace {

using Element = std::optional<Expr>;
using Operands = const std::vector<Expr>&;

bool is_real(Expr e) { return e.sort() == Sort::Real; }

/// Expressions assume that reals are ordered, which NaN is not and infinity soon leads to.
bool is_safe(Operands operands) {
  const bool all_constant = std::ranges::all_of(operands, &Expr::is_constant);
  return std::ranges::all_of(operands, [&](Expr e) {
    return !e.is_constant() || std::isfinite(e.number()) ||
           (all_constant && std::isinf(e.number()));
  });
}

Element to_float32(Expr e) {
  if (e.kind() == Kind::RealCall && e.name() == "float32") return e;
  // On its way through a double, a larger integer would be rounded twice.
  if (e.is_constant() && !is_real(e) && std::abs(e.number()) >= 0x1p53) return std::nullopt;
  return call("float32", e);
}

Dim to_integer(Expr e) { return is_real(e) ? facts().simplify(trunc(e)) : floor(e); }

Element to_int32(Expr e) {
  const Dim n = to_integer(e);
  if (n.kind() == Kind::Symbol || prove(ge(n, INT32_MIN) & le(n, INT32_MAX))) return n;
  return std::nullopt;
}

Element quotient(Expr a, Expr b) {
  if (!prove(ne(b, 0))) return std::nullopt;
  if (is_real(a)) return true_div(a, b);
  const Cond same_sign = select(ge(b, 0), ge(a, 0), le(a, 0));
  return facts().simplify(select(same_sign, floor_div(a, b), ceil_div(a, b)));
}

Element magnitude(Operands x) {
  if (x[0].is_constant() && is_real(x[0])) return Expr::real(std::abs(x[0].number()));
  return facts().simplify(abs(x[0]));
}

Element rounded_down(Operands x) {
  return x[0].is_constant() ? Expr::real(std::floor(x[0].number())) : floor(x[0]);
}
Element rounded_up(Operands x) {
  return x[0].is_constant() ? Expr::real(std::ceil(x[0].number())) : ceil(x[0]);
}
Element square_root(Operands x) {
  return prove(ge(x[0], 0)) ? Element(call("sqrt", x[0])) : std::nullopt;
}

Element remainder(Operands x) {
  return !is_real(x[0]) && prove(ne(x[1], 0)) ? Element(floor_mod(x[0], x[1])) : std::nullopt;
}

template <Expr (*kFunction)(Expr, Expr)>
Element combine(Operands x) {
  return facts().simplify(std::accumulate(x.begin() + 1, x.end(), x[0], kFunction));
}

const auto& formulas() {
  static const std::unordered_map<std::string_view, Element (*)(Operands)> table = {
      {"Cast", [](Operands x) -> Element { return x[0]; }},
      {"Neg", [](Operands x) -> Element { return -x[0]; }},
      {"Abs", magnitude},
      {"Floor", rounded_down},
      {"Ceil", rounded_up},
      {"Round", [](Operands x) -> Element { return call("rint", x[0]); }},
      {"Sqrt", square_root},
      {"Reciprocal", [](Operands x) { return quotient(Expr::real(1), x[0]); }},
      {"Add", combine<(operator+)>},
      {"Sub", [](Operands x) -> Element { return x[0] - x[1]; }},
      {"Mul", combine<(operator*)>},
      {"Div", [](Operands x) { return quotient(x[0], x[1]); }},
      {"Mod", remainder},
      {"Max", combine<max>},
      {"Min", combine<min>},
      {"Equal", combine<eq>},
      {"Less", combine<lt>},
      {"LessOrEqual", combine<le>},
      {"Greater", combine<gt>},
      {"GreaterOrEqual", combine<ge>},
      {"Not", [](Operands x) -> Element { return !x[0]; }},
      {"And", combine<(operator&)>},
      {"Or", combine<(operator|)>},
      {"Xor", [](Operands x) -> Element { return select(x[0], !x[1], x[1]); }},
      {"Where", [](Operands x) -> Element { return facts().simplify(select(x[0], x[1], x[2])); }},
  };
  return table;
}

}  // namespace

bool is_evaluated(DType dtype) {
  return dtype == DType::Int64 || dtype == DType::Int32 || dtype == DType::Bool ||
         dtype == DType::Float64 || dtype == DType::Float32;
}

std::optional<Expr> stored(Expr e, DType dtype) {
  switch (dtype) {
    case DType::Bool: return truth(e);
    case DType::Float64: return to_real(e);
    case DType::Float32: return to_float32(e);
    case DType::Int64: return to_integer(e);
    case DType::Int32: return to_int32(e);
    default: return std::nullopt;
  }
}

bool is_elementwise(std::string_view op) { return formulas().contains(op); }

std::optional<Expr> element_of(std::string_view op, const std::vector<Expr>& operands) {
  return is_safe(operands) ? formulas().at(op)(operands) : std::nullopt;
}

}  // namespace onnxport
