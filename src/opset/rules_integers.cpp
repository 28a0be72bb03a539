// Integers in operators that took only floats, remainders, and bits.
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

bool is_unsigned(DType dtype) {
  return dtype == DType::UInt8 || dtype == DType::UInt16 || dtype == DType::UInt32 ||
         dtype == DType::UInt64;
}

Val integer_input(Rewrite& n, size_t i) {
  const Val x = n.any_rank(i);
  need(is_plain(x.dtype()) && !is_float(x.dtype()),
       fmt::format("it has no older form for {}", name_of(x.dtype())));
  return x;
}

/// The same bits or, for a narrower type, the same number.
Val as_int64(Rewrite& n, size_t i) { return cast(integer_input(n, i), DType::Int64); }

Vals extreme(Rewrite& n) {
  const DType dtype = integer_input(n, 0).dtype();
  Val best = n.any_rank(0);
  for (size_t i = 1; i < n.node.inputs.size(); ++i) {
    const Val x = n.any_rank(i);
    const Val wins = n.node.op == "Max" ? best < x : x < best;
    best = cast(where(wins, cast(x, DType::Int64), cast(best, DType::Int64)), dtype);
  }
  return {best};
}

Vals relu(Rewrite& n) { return {maximum(integer_input(n, 0), 0)}; }

/// float64 holds each half of an int64, and rounding a sum keeps its sign.
Vals compare(Rewrite& n) {
  const Val a = integer_input(n, 0), b = integer_input(n, 1);
  need(a.dtype() == DType::Int64, "it has no older form for uint64");
  constexpr int64_t kHalf = int64_t{1} << 32;
  const Val high_a = a / kHalf, high_b = b / kHalf;
  const Val difference = cast(high_a - high_b, DType::Float64) * kHalf +
                         cast((a - high_a * kHalf) - (b - high_b * kHalf), DType::Float64);
  return {n.node.op == "Less" ? difference < 0 : difference > 0};
}

Vals choose(Rewrite& n) {
  const Val a = as_int64(n, 1), b = as_int64(n, 2), flag = cast(n.any_rank(0), DType::Int64);
  return {cast(a * flag + b * (1 - flag), n.any_rank(1).dtype())};
}

/// From C's remainder to Python's.
Val with_sign_of_divisor(Val rest, Val divisor) {
  return where(((rest < 0) & (divisor > 0)) | ((rest > 0) & (divisor < 0)), rest + divisor, rest);
}

Vals older_mod(Rewrite& n) {
  if (n.predates(28) || n.integer("fmod") != 0 || !is_float(n.any_rank(0).dtype())) return {};
  const Val b = n.any_rank(1), rest = op("Mod", {n.any_rank(0), b}, {{"fmod", 1}});
  // Multiplying gives a zero the divisor's sign too.
  return {op("Abs", {with_sign_of_divisor(rest, b)}) * op("Sign", {b})};
}

Vals mod(Rewrite& n) {
  const Val a = integer_input(n, 0), b = n.any_rank(1), rest = a - a / b * b;
  if (n.integer("fmod") != 0 || is_unsigned(a.dtype())) return {rest};
  return {cast(with_sign_of_divisor(cast(rest, DType::Int64), cast(b, DType::Int64)), a.dtype())};
}

Val shifted(Val x, Val count, const std::string& direction) {
  return cast(op("BitShift", {cast(x, DType::UInt64), cast(count, DType::UInt64)},
                 {{"direction", direction}}),
              DType::Int64);
}

/// Opset 28 brought signed numbers, and says what a shift by the width or more gives.
Vals older_shift(Rewrite& n) {
  if (n.predates(28)) return {};
  const DType dtype = integer_input(n, 0).dtype();
  const auto width = static_cast<int64_t>(bits_of(dtype));
  const auto counts = n.integers(1);
  if (is_unsigned(dtype) && counts &&
      std::ranges::all_of(*counts, [&](int64_t count) { return count >= 0 && count < width; }))
    return {};
  const Val x = as_int64(n, 0), count = as_int64(n, 1);
  const auto shift = [&](Val bits) {
    const Val is_short = ~(count < 0) & (count < width);
    return where(is_short, shifted(bits, where(is_short, count, 0), n.text("direction")), 0);
  };
  if (is_unsigned(dtype) || n.text("direction") == "LEFT") return {cast(shift(x), dtype)};
  const Val y = shift(where(x < 0, -1 - x, x));
  return {cast(where(x < 0, -1 - y, y), dtype)};
}

Vals bitwise_not(Rewrite& n) { return {cast(-1 - as_int64(n, 0), n.any_rank(0).dtype())}; }

/// The bits that both numbers have are found one by one, along a new last axis.
Vals bitwise(Rewrite& n) {
  const DType dtype = n.input(0).dtype();
  const Ints places = iota(0, static_cast<int64_t>(bits_of(dtype)));
  const auto bits = [&](size_t i) {
    const Val x = shifted(unsqueeze(cast(n.input(i), DType::Int64), -1), ints(places), "RIGHT");
    return x - shifted(x, scalar(1, DType::Int64), "RIGHT") * 2;
  };
  const Ints weights =
      mapped(places, [](int64_t i) { return static_cast<int64_t>(uint64_t{1} << i); });
  const Val both = op("MatMul", {bits(0) * bits(1), ints(weights)});
  if (n.node.op == "BitwiseAnd") return {cast(both, dtype)};
  const Val either = as_int64(n, 0) + as_int64(n, 1) - both;
  return {cast(n.node.op == "BitwiseOr" ? either : either - both, dtype)};
}

Vals bit_cast(Rewrite& n) {
  const DType from = n.any_rank(0).dtype(), to = static_cast<DType>(n.integer("to"));
  const auto is_integer = [](DType d) { return is_plain(d) && !is_float(d) && d != DType::Bool; };
  if (from != to && !(is_integer(from) && is_integer(to))) return {};
  return {cast(n.any_rank(0), to)};
}

}  // namespace

void add_integer_rules(Rules& rules) {
  rules.formula({"Max", "Min"}, extreme);
  rules.formula({"Relu"}, relu);
  rules.formula({"Greater", "Less"}, compare);
  rules.formula({"Where"}, choose);
  rules.down({"Mod"}, 28, older_mod);
  rules.formula({"Mod"}, mod);
  rules.down({"BitShift"}, 28, older_shift);
  rules.formula({"BitwiseNot"}, bitwise_not);
  rules.formula({"BitwiseAnd", "BitwiseOr", "BitwiseXor"}, bitwise);
  rules.formula({"BitCast"}, bit_cast);
}

}  // namespace onnxport::opset
