// Comparisons, truth values, bits, and choices by a mask.
#include "aten/movement.h"
#include "aten/numerics.h"
#include "aten/order.h"
#include "aten/table.h"

namespace onnxport {
namespace {

Val truth(Val x) { return cast(x, DType::Bool); }
Val is_finite(Val x) { return ~(is_nan(x) | is_infinite(x)); }

Val is_close(Val a, Val b, double relative, double absolute, bool nan_equals_nan) {
  const DType real = is_float(a.dtype()) ? a.dtype() : DType::Float32;
  const Val gap = op("Abs", {cast(a, real) - cast(b, real)});
  const Val allowed = absolute + op("Abs", {relative * cast(b, real)});
  const Val close = equal(a, b) | (is_finite(gap) & (gap <= allowed));
  return nan_equals_nan ? close | (is_nan(a) & is_nan(b)) : close;
}

Val is_in(Val x, Val members, Ignored /*assume_unique*/, bool invert) {
  const Val found = any(equal(unsqueeze(x, -1), flatten(members)), {x.rank()}, false);
  return invert ? ~found : found;
}

Val bucketize(ResultType dtype, Val x, Val boundaries, Ignored /*out_int32*/, bool right) {
  return cast(insertion_points(boundaries, x, right), dtype);
}

Val searchsorted(ResultType dtype, Val sorted, Val x, Ignored /*out_int32*/, bool right,
                 const std::optional<std::string>& side, Unpromoted order) {
  if (order) sorted = op("GatherElements", {sorted, order}, {{"axis", -1}});
  return cast(insertion_points(sorted, x, right || side == "right"), dtype);
}

/// 2 ** count in int64, for counts from 0 to 62. BitShift takes only unsigned numbers.
Val power_of_two(Val count) {
  const Ints powers = mapped(iota(0, 63), [](int64_t bit) { return int64_t{1} << bit; });
  return gather(ints(powers), 0, count);
}

/// As in PyTorch, a count outside the type's width shifts every bit out.
template <typename Step>
Val shift(Val x, Val count, Step step) {
  const Val wide = cast(count, DType::Int64), bits = where((wide < 0) | (wide > 64), 64, wide);
  const Val first = minimum(bits, 62);
  return step(step(cast(x, DType::Int64), power_of_two(first)), power_of_two(bits - first));
}
Val shift_left(Val x, Val count) {
  return shift(x, count, [](Val a, Val scale) { return a * scale; });
}
Val shift_right(Val x, Val count) {
  return shift(x, count, [](Val a, Val scale) { return (a - op("Mod", {a, scale})) / scale; });
}

Val choose(Unpromoted mask, Val if_true, Val if_false) {
  return where(truth(mask), if_true, if_false);
}
Val masked_fill(Val x, Unpromoted mask, Val value) { return choose(mask, value, x); }

}  // namespace

void add_logic_lowerings(Table& table) {
  struct Comparison {
    const char *name, *alias;
    Val (*apply)(const Operand&, const Operand&);
  };
  const auto differs = [](const Operand& a, const Operand& b) { return ~equal(a, b); };
  for (const Comparison each : {Comparison{"lt", "less", operator<},
                                {"le", "less_equal", operator<=},
                                {"gt", "greater", operator>},
                                {"ge", "greater_equal", operator>=},
                                {"ne", "not_equal", differs}})
    table.add(
        fmt::format("{0}.Tensor {0}.Scalar {1}.Tensor {1}.Scalar", each.name, each.alias),
        [each](Val a, Val b) { return each.apply(a, b); }, Promote::Comparison);
  table.add("eq.Tensor eq.Scalar", +[](Val a, Val b) { return equal(a, b); }, Promote::Comparison);
  table.add("isclose", is_close, Promote::Comparison);
  table.add("isin.Tensor_Tensor isin.Tensor_Scalar isin.Scalar_Tensor", is_in, Promote::Comparison);
  table.add("bucketize.Tensor bucketize.Scalar", bucketize, Promote::Comparison);
  table.add("searchsorted.Tensor searchsorted.Scalar", searchsorted, Promote::Comparison);

  table.add("isnan", is_nan);
  table.add("isinf", is_infinite);
  table.add("isfinite", is_finite);
  table.add("isposinf", +[](Val x) { return is_infinite(x) & (widened(x) > 0); });
  table.add("isneginf", +[](Val x) { return is_infinite(x) & (widened(x) < 0); });
  table.add("signbit", has_sign_bit);

  for (const auto& [word, name] : {std::pair{"and", "And"}, {"or", "Or"}, {"xor", "Xor"}}) {
    const std::string logical = name, bitwise = "Bitwise" + logical;
    table.add(fmt::format("logical_{}", word),
              [=](Val a, Val b) { return op(logical, {truth(a), truth(b)}); });
    table.add(
        fmt::format("bitwise_{0}.Tensor bitwise_{0}.Scalar bitwise_{0}.Scalar_Tensor "
                    "__{0}__.Tensor __{0}__.Scalar",
                    word),
        [=](Val a, Val b) { return op(a.dtype() == DType::Bool ? logical : bitwise, {a, b}); },
        Promote::ToResult);
  }
  table.add("logical_not", +[](Val x) { return ~truth(x); });
  table.add(
      "bitwise_not", +[](Val x) { return x.dtype() == DType::Bool ? ~x : op("BitwiseNot", {x}); });
  table.add(
      "__lshift__.Tensor __lshift__.Scalar bitwise_left_shift.Tensor "
      "bitwise_left_shift.Tensor_Scalar bitwise_left_shift.Scalar_Tensor",
      shift_left, Promote::Arithmetic);
  table.add(
      "__rshift__.Tensor __rshift__.Scalar bitwise_right_shift.Tensor "
      "bitwise_right_shift.Tensor_Scalar bitwise_right_shift.Scalar_Tensor",
      shift_right, Promote::Arithmetic);

  table.add("where.self where.ScalarOther where.ScalarSelf where.Scalar", choose,
            Promote::ToResult);
  table.add("masked_fill.Scalar masked_fill.Tensor", masked_fill, Promote::ToResult);
}

}  // namespace onnxport
