#include "trace/arithmetic.h"

#include <bit>
#include <cmath>

namespace onnxport {
namespace {

using Result = std::optional<Expr>;

bool is_whole(Expr e) { return e.sort() != Sort::Real; }

/// Python raises where `cond` is false.
bool defined(Cond cond, Builder& builder) {
  if (!builder.facts().point().satisfies(cond)) return builder.decide(cond);
  builder.require(cond);
  return true;
}

Result unary(std::string_view operation, Expr a, Builder& builder) {
  static const std::map<std::string_view, Expr (*)(Expr)> table = {
      {"neg", operator-},
      {"pos", [](Expr x) { return x; }},
      {"invert", [](Expr x) { return -x - 1; }},
      {"abs", abs},
      {"fabs", [](Expr x) { return to_real(abs(x)); }},
      {"int", trunc},
      {"trunc", trunc},
      {"floor", floor},
      {"ceil", ceil},
      {"round", round},
      {"float", to_real},
      {"bool", truth}};
  const bool is_rounding =
      contains(std::vector<std::string_view>{"int", "trunc", "floor", "ceil", "round"}, operation);
  const auto is_real = [](Expr symbol) { return !is_whole(symbol); };
  if (is_rounding && std::ranges::any_of(a.symbols(), is_real)) builder.require(fits_in_64_bits(a));
  if (const auto found = table.find(operation); found != table.end()) return found->second(a);
  const bool is_root = operation == "sqrt" || operation == "isqrt";
  if (is_root && !defined(ge(a, 0), builder)) return {};
  if (operation.starts_with("log") && !defined(gt(a, 0), builder)) return {};
  if (operation == "isqrt") return floor(call("sqrt", a));
  return find_function(operation) != nullptr ? Result(call(operation, a)) : Result();
}

Result division(std::string_view operation, Expr a, Expr b, Builder& builder) {
  if (!defined(ne(b, 0), builder)) return {};
  if (operation == "truediv") return true_div(a, b);
  if (is_whole(a) && is_whole(b)) return operation == "mod" ? floor_mod(a, b) : floor_div(a, b);
  // Python's 1 // 0.1 is 9, so flooring the quotient will do only for a whole divisor.
  if (!is_whole(b) && !(b.is_constant() && b.number() == std::floor(b.number()))) return {};
  const Expr quotient = to_real(floor(true_div(a, b)));
  return operation == "mod" ? a - quotient * b : quotient;
}

Result masked(Expr a, Expr mask) {
  if (!mask.is_constant()) return a.is_constant() ? masked(mask, a) : Result();
  const auto bits = static_cast<uint64_t>(mask.integer());
  if (mask.integer() >= 0 && std::has_single_bit(bits + 1)) return floor_mod(a, mask + 1);
  if (mask.integer() < 0 && std::has_single_bit(-bits)) return a - floor_mod(a, -mask);
  return {};
}

/// A real reading may be NaN, for which the usual identities of comparisons fail.
Result compared_as_read(std::string_view operation, Expr a, Expr b) {
  if (!is_anonymous(is_whole(a) ? 0 : a) && !is_anonymous(is_whole(b) ? 0 : b)) return {};
  const Cond same = a == b ? lt(a, Expr::real(INFINITY)) | gt(a, 0) : eq(a, b);
  if (operation == "eq" || operation == "ne") return operation == "eq" ? same : !same;
  if (operation == "le" || operation == "ge")
    return (operation == "le" ? lt(a, b) : gt(a, b)) | same;
  return {};
}

Result binary(std::string_view operation, Expr a, Expr b, Builder& builder) {
  if (const Result compared = compared_as_read(operation, a, b)) return compared;
  static const std::map<std::string_view, Expr (*)(Expr, Expr)> table = {
      {"add", operator+}, {"sub", operator-}, {"mul", operator*}, {"max", max},
      {"min", min},       {"eq", eq},         {"ne", ne},         {"lt", lt},
      {"le", le},         {"gt", gt},         {"ge", ge}};
  if (const auto found = table.find(operation); found != table.end()) return found->second(a, b);
  if (operation == "truediv" || operation == "floordiv" || operation == "mod")
    return division(operation, a, b, builder);
  if (operation == "pow") {
    // The sign of the exponent decides between int and float.
    if (is_whole(a) && is_whole(b) && builder.decide(ge(b, 0))) {
      // Such a power is computed in doubles.
      if (is_anonymous(b)) builder.require(lt(abs(power(to_real(a), b)), Expr::real(0x1p53)));
      return power(a, b);
    }
    const Cond is_real = is_whole(b) ? Expr::boolean(true) : ge(a, 0);
    if (!defined(is_real & (ne(a, 0) | ge(b, 0)), builder)) return {};
    return power(to_real(a), b);
  }
  if (!is_whole(a) || !is_whole(b)) return {};
  if (operation == "and_") return masked(a, b);
  if ((operation != "lshift" && operation != "rshift") || !defined(ge(b, 0), builder)) return {};
  return operation == "lshift" ? a * power(2, b) : floor_div(a, power(2, b));
}

}  // namespace

Cond fits_in_64_bits(Expr e) {
  const std::function<Expr(Expr)> in_doubles = [&](Expr part) {
    const bool is_sum = part.kind() == Kind::Sum;
    if (!is_sum && part.kind() != Kind::Product) return to_real(part);
    Expr total = to_real(is_sum ? part.integer() : 1);
    for (size_t i = 0; i < part.args().size(); ++i)
      total = is_sum ? total + to_real(part.coefficients()[i]) * in_doubles(part.arg(i))
                     : total * in_doubles(part.arg(i));
    return total;
  };
  return lt(in_doubles(e), Expr::real(0x1p63)) & gt(in_doubles(e), Expr::real(-0x1p63));
}

Result python_arithmetic(std::string_view operation, const std::vector<Expr>& operands,
                         Builder& builder) {
  if (operands.size() == 1) return unary(operation, operands[0], builder);
  return operands.size() == 2 ? binary(operation, operands[0], operands[1], builder) : Result();
}

}  // namespace onnxport
