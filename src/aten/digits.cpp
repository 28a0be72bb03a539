// Functions of the way in which numbers are stored, and of whole numbers.
#include <cmath>
#include <numbers>

#include "aten/movement.h"
#include "aten/numerics.h"
#include "aten/table.h"
#include "ops/loop.h"

namespace onnxport {
namespace {

/// x * 2 ** exponent, in two steps because the power alone may overflow.
Val scaled(Val x, Val exponent) {
  const Val half = op("Floor", {exponent * 0.5});
  return x * elementwise("Pow", {2, half}) * elementwise("Pow", {2, exponent - half});
}

/// The power of two just above the size of a float64; 0 for zeros, infinities and NaN.
Val exponent_of(Val x) {
  const Val size = op("Abs", {x});
  // The logarithm may round to either side of a whole number.
  const Val nearest = op("Round", {op("Log", {size}) / std::numbers::ln2});
  const Val exponent = nearest + cast(scaled(size, -nearest) >= 1, x.dtype());
  return where((size > 0) & (size < kInfinity), exponent, 0);
}

Vals frexp(Val x) {
  const Val wide = cast(x, DType::Float64), exponent = exponent_of(wide);
  return {cast(scaled(wide, -exponent), x.dtype()), cast(exponent, DType::Int32)};
}

struct Format {
  int digits, least_exponent, most_exponent;
};

Format format_of(DType dtype) {
  if (dtype == DType::Float16) return {11, -13, 16};
  if (dtype == DType::Float64) return {53, -1021, 1024};
  return {dtype == DType::BFloat16 ? 8 : 24, -125, 128};
}

Val nextafter(ResultType dtype, Val from, Val to) {
  const Format format = format_of(dtype);
  const Val x = cast(from, DType::Float64), goal = cast(to, DType::Float64);
  const Val direction = op("Sign", {goal - x}), own = exponent_of(x);
  // Below a power of two, the steps are half as long.
  const Val shrinks = equal(scaled(x, -own) * direction, -0.5);
  const Val exponent = where(equal(x, 0), format.least_exponent,
                             maximum(own - cast(shrinks, x.dtype()), format.least_exponent));
  const double largest = std::ldexp(1 - std::ldexp(1, -format.digits), format.most_exponent);
  const Val next =
      where(is_infinite(x), direction * -largest, x + scaled(direction, exponent - format.digits));
  return where(equal(x, goal), goal, next);
}

Val gcd(Val a, Val b) {
  // Euclid's algorithm is slowest on Fibonacci numbers, which gain 0.69 bits in a step.
  const Dim steps = 12 * size_of(a.dtype());
  return repeat(
      steps, broadcast_all({op("Abs", {a}), op("Abs", {b})}), [](Val /*pass*/, const Vals& pair) {
        const Val divisor = maximum(pair[1], 1);
        return Vals{where(equal(pair[1], 0), pair[0], pair[1]), op("Mod", {pair[0], divisor})};
      })[0];
}

Val lcm(Val a, Val b) { return op("Abs", {a / maximum(gcd(a, b), 1) * b}); }

}  // namespace

void add_digits_lowerings(Table& table) {
  table.add("frexp.Tensor", frexp);
  table.add("nextafter", nextafter, Promote::Arithmetic);
  table.add("gcd", gcd, Promote::Arithmetic);
  table.add("lcm", lcm, Promote::Arithmetic);
}

}  // namespace onnxport
