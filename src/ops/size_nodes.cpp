#include "ops/size_nodes.h"

#include <cmath>

#include "dims/bounds.h"
#include "ops/rules.h"

namespace onnxport {

Val SizeNodes::vector_of(Expr e) {
  if (const auto found = vectors_.find(e); found != vectors_.end()) return found->second;
  const Val vector = compute(e);
  return vectors_[e] = vector;
}

Val SizeNodes::tensor_of(const Value& sizes) {
  const TensorType& type = sizes.type;
  // The last Cast does the rounding that a float32 element spells out.
  const auto elements = mapped(sizes.elements.value(), [&](Expr e) {
    return type.dtype == DType::Float32 && e.kind() == Kind::RealCall && e.name() == "float32"
               ? e.arg(0)
               : e;
  });
  const Val flat = convert(joined(dtype_of(elements.at(0).sort()), elements), type.dtype);
  if (type.shape.size() == 1) return flat;
  return node("Reshape", {flat, builder_.sizes(DType::Int64, {std::ssize(type.shape)}, type.shape)},
              {}, type);
}

Val SizeNodes::joined(DType dtype, const std::vector<Expr>& elements) {
  Vals parts;
  for (auto next = elements.begin(); next != elements.end();) {
    const std::vector<Expr> constants(
        next, std::find_if_not(next, elements.end(), std::mem_fn(&Expr::is_constant)));
    parts.push_back(constants.empty() ? vector_of(*next)
                                      : builder_.sizes(dtype, {std::ssize(constants)}, constants));
    next += std::max<int64_t>(std::ssize(constants), 1);
  }
  return parts.size() == 1 ? parts[0]
                           : node("Concat", parts, {{"axis", 0}}, {dtype, {elements.size()}});
}

Val SizeNodes::compute(Expr e) {
  const DType dtype = dtype_of(e.sort());
  for (const auto& [cond, flag] : flags_)
    if (e == cond || e == !cond) return e == cond ? flag : apply("Not", {flag}, dtype);
  const auto arg = [&](size_t i) { return vector_of(e.arg(i)); };
  switch (e.kind()) {
    case Kind::Constant: return builder_.sizes(dtype, {1}, {e});
    case Kind::Symbol: break;
    case Kind::Sum: return sum(e);
    case Kind::Product:
    case Kind::RealMul: return chain("Mul", e);
    case Kind::FloorDiv: return floor_quotient(e.arg(0), e.arg(1));
    case Kind::Max: return chain("Max", e);
    case Kind::Min: return chain("Min", e);
    case Kind::Select: return apply("Where", {arg(0), arg(1), arg(2)}, dtype);
    case Kind::Floor: return convert(apply("Floor", {arg(0)}, DType::Float64), dtype);
    case Kind::ToReal: return convert(arg(0), dtype);
    case Kind::RealAdd: return chain("Add", e);
    case Kind::RealDiv: return chain("Div", e);
    case Kind::RealPow: return chain("Pow", e);
    case Kind::RealCall: return real_call(e.name(), arg(0));
    case Kind::NonNegative: return comparison("GreaterOrEqual", e.arg(0));
    case Kind::Zero: return comparison("Equal", e.arg(0));
    case Kind::RealLess: return chain("Less", e);
    case Kind::RealEqual: return chain("Equal", e);
    case Kind::Not: return apply("Not", {arg(0)}, dtype);
    case Kind::And: return chain("And", e);
    case Kind::Or: return chain("Or", e);
  }
  throw Error("stale-size", "the size `{}` is not read from any input", e.str())
      .at(*builder_.where());
}

Val SizeNodes::sum(Dim e) {
  if (e.args().size() == 1 && e.integer() == 0)
    return apply("Mul", {vector_of(e.arg(0)), vector_of(e.coefficients()[0])}, DType::Int64);
  Dims added, subtracted;
  for (size_t i = 0; i < e.args().size(); ++i) {
    const int64_t k = e.coefficients()[i];
    (k > 0 ? added : subtracted).push_back(abs(Dim(k)) * e.arg(i));
  }
  if (e.integer() != 0 || added.empty()) added.emplace_back(e.integer());
  Val total = vector_of(added[0]);
  for (const Dim term : part(added, 1))
    total = apply("Add", {total, vector_of(term)}, DType::Int64);
  for (const Dim term : subtracted) total = apply("Sub", {total, vector_of(term)}, DType::Int64);
  return total;
}

Val SizeNodes::floor_quotient(Dim a, Dim b) {
  // ONNX Runtime would turn `1 / b * c` into `c / b`, also for integers.
  if (a == 1) return vector_of(select(lt(b, 0), -1, select(eq(b, 1), 1, 0)));
  const bool is_positive = universal_bounds(b).low >= 0;
  const Val divisor = vector_of(is_positive ? max(b, 1) : select(eq(b, 0), 1, b));
  Val dividend = vector_of(a);
  // Div truncates, but is exact once Python's remainder is taken away.
  if (!is_positive || universal_bounds(a).low < 0)
    dividend =
        apply("Sub", {dividend, apply("Mod", {dividend, divisor}, DType::Int64)}, DType::Int64);
  return apply("Div", {dividend, divisor}, DType::Int64);
}

/// Compares the positive terms with the negative ones, which saves subtracting them.
Val SizeNodes::comparison(const std::string& op, Dim difference) {
  Dim right = 0;
  if (difference.kind() == Kind::Sum) {
    right = max(-Dim(difference.integer()), 0);
    for (size_t i = 0; i < difference.args().size(); ++i)
      right = right - min(difference.coefficients()[i], 0) * difference.arg(i);
  }
  return apply(op, {vector_of(difference + right), vector_of(right)}, DType::Bool);
}

Val SizeNodes::real_call(const std::string& function, Val x) {
  static const std::map<std::string, std::string> operators = {
      {"sqrt", "Sqrt"},  {"exp", "Exp"}, {"log", "Log"}, {"tanh", "Tanh"},
      {"rint", "Round"}, {"sin", "Sin"}, {"cos", "Cos"}};
  if (function == "float32") return convert(convert(x, DType::Float32), DType::Float64);
  if (function == "log2" || function == "log10") return logarithm(function == "log2" ? 2 : 10, x);
  return apply(operators.at(function), {x}, DType::Float64);
}

/// A quotient of logarithms may just miss a whole number, which would change its floor.
Val SizeNodes::logarithm(double base, Val x) {
  constexpr DType kReal = DType::Float64;
  const Val rough =
      apply("Div", {real_call("log", x), vector_of(Expr::real(std::log(base)))}, kReal);
  const Val whole = real_call("rint", rough);
  const Val power = apply("Pow", {vector_of(Expr::real(base)), whole}, kReal);
  return apply("Where", {apply("Equal", {power, x}, DType::Bool), whole, rough}, kReal);
}

Val SizeNodes::chain(const std::string& op, Expr e) {
  Val total = vector_of(e.arg(0));
  for (const Expr arg : part(e.args(), 1))
    total = apply(op, {total, vector_of(arg)}, dtype_of(e.sort()));
  return total;
}

Val SizeNodes::apply(const std::string& op, const Vals& inputs, DType dtype) {
  return node(op, inputs, {}, {dtype, {1}});
}

Val SizeNodes::convert(Val x, DType dtype) {
  return x.dtype() == dtype
             ? x
             : node("Cast", {x}, {{"to", static_cast<int64_t>(dtype)}}, {dtype, x.shape()});
}

Val SizeNodes::node(const std::string& op, const Vals& inputs, Attributes attributes,
                    const TensorType& type) {
  return builder_.typed_node(op, inputs, std::move(attributes), {type})->outputs[0];
}

}  // namespace onnxport
