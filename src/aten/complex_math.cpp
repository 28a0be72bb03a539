// Making complex tensors, taking them apart, and the functions of them that are not linear.
#include <cmath>
#include <numbers>

#include "aten/complex.h"
#include "aten/complex_calls.h"
#include "aten/movement.h"
#include "aten/numerics.h"

namespace onnxport {
namespace {

using std::numbers::pi;

/// Whole exponents up to this are multiplied out.
constexpr double kMostFactors = 64;

Val real_part(Val z) { return Complex::of(z).re; }
Val imaginary_part(Val z) { return Complex::of(z).im; }
Val write_real(Written written, Val z) {
  return Complex{written.value, imaginary_part(z)}.joined();
}
Val write_imaginary(Written written, Val z) {
  return Complex{real_part(z), written.value}.joined();
}

Val conjugated(Val z) { return is_complex(z.dtype()) ? conjugate(Complex::of(z)).joined() : z; }
Val adjoint(Val z) { return z.rank() < 2 ? conjugated(z) : lowered("mT", {{conjugated(z)}}); }
Val negated(Val z) { return lowered("neg", {{z}}); }

Complex constant(double re, double im, const Complex& like) {
  return {scalar(Expr::real(re), like.re.dtype()), scalar(Expr::real(im), like.re.dtype())};
}
Complex polar(Val length, Val angle) {
  return {length * op("Cos", {angle}), length * op("Sin", {angle})};
}
Complex chosen(Val cond, const Complex& a, const Complex& b) {
  return {where(cond, a.re, b.re), where(cond, a.im, b.im)};
}
Val is_zero(const Complex& z) { return equal(z.re, 0) & equal(z.im, 0); }

Val magnitude(const Complex& z) { return lowered("hypot", {{z.re}, {z.im}}); }
Val phase(const Complex& z) { return lowered("atan2", {{z.im}, {z.re}}); }
Val magnitudes(Val z) { return magnitude(Complex::of(z)); }

Val angle(ResultType dtype, Val z) {
  if (is_complex(z.dtype())) return phase(Complex::of(z));
  const Val x = widened(cast(z, dtype));
  return cast(where(is_nan(x), x, cast(x < 0, x.dtype()) * pi), dtype);
}

Complex reciprocal(const Complex& z) { return constant(1, 0, z) / z; }
Complex exp(const Complex& z) { return polar(op("Exp", {z.re}), z.im); }
Complex log(const Complex& z) { return {op("Log", {magnitude(z)}), phase(z)}; }

Complex sqrt(const Complex& z) {
  // The larger part of the root is found without cancellation, and gives the smaller.
  const Val larger = op("Sqrt", {magnitude(z) * 0.5 + op("Abs", {z.re}) * 0.5});
  const Val smaller = where(equal(larger, 0), 0, op("Abs", {z.im}) / (larger * 2));
  const Complex root = chosen(z.re < 0, {smaller, larger}, {larger, smaller});
  return {root.re, lowered("copysign.Tensor", {{root.im}, {z.im}})};
}

Complex sign(const Complex& z) {
  const Val length = magnitude(z);
  return z.each([&](Val x) { return where(equal(length, 0), 0, x / length); });
}

Complex times_i(const Complex& z) { return {-z.im, z.re}; }
Complex over_i(const Complex& z) { return {z.im, -z.re}; }

Complex sinh(const Complex& z) {
  return {lowered("sinh", {{z.re}}) * op("Cos", {z.im}),
          lowered("cosh", {{z.re}}) * op("Sin", {z.im})};
}
Complex cosh(const Complex& z) {
  return {lowered("cosh", {{z.re}}) * op("Cos", {z.im}),
          lowered("sinh", {{z.re}}) * op("Sin", {z.im})};
}
Complex tanh(const Complex& z) {
  // Further out the result is 1 to every digit, and cosh would overflow.
  const Complex near = {maximum(minimum(z.re, 40), -40), z.im};
  return sinh(near) / cosh(near);
}

Complex expm1(const Complex& z) {
  const Val half = op("Sin", {z.im * 0.5});
  return {lowered("expm1", {{z.re}}) * op("Cos", {z.im}) - 2 * half * half, exp(z).im};
}

Complex log1p(const Complex& z) {
  const Complex plain = log(z + constant(1, 0, z));
  const Val small = log_one_plus(z.re * (z.re + 2) + z.im * z.im) * 0.5;
  return {where(magnitude(z) < 0.5, small, plain.re), plain.im};
}

Complex whole_power(const Complex& z, int64_t count) {
  if (count < 0) return reciprocal(whole_power(z, -count));
  if (count < 2) return count == 1 ? z : Complex::of(full(z.re.shape(), 1, z.re.dtype()));
  const Complex half = whole_power(z, count / 2);
  return count % 2 == 0 ? half * half : half * half * z;
}

Complex pow(const Complex& base, const Complex& exponent) {
  if (const auto known = known_number(exponent.re);
      known && exponent.re.rank() == 0 && exponent.is_real()) {
    if (*known == 0.5) return sqrt(base);
    if (std::abs(*known) <= kMostFactors && *known == std::trunc(*known))
      return whole_power(base, static_cast<int64_t>(*known));
  }
  const Complex power = exp(exponent * log(base));
  return chosen(is_zero(base) & (exponent.re > 0), constant(0, 0, base), power);
}

Lowering unary(Complex (*function)(const Complex&)) {
  return [=](ResultType dtype, const Arg& z) { return function(Complex::of(z, dtype)).joined(); };
}

/// In place the result may be narrower than an operand, which then is rounded first.
Lowering binary(Complex (*function)(const Complex&, const Complex&)) {
  return [=](ResultType dtype, const Arg& a, const Arg& b) {
    return function(Complex::of(a, dtype), Complex::of(b, dtype)).joined();
  };
}

/// For a complex `alpha`; a real one goes by parts.
template <int kSign>
Val add_scaled(ResultType dtype, const Arg& a, const Arg& b, const Arg& alpha) {
  const Complex x = Complex::of(a, dtype), y = Complex::of(alpha, dtype) * Complex::of(b, dtype);
  return (kSign > 0 ? x + y : x - y).joined();
}

Val is_equal(const Arg& a, const Arg& b) {
  const char* name = a.get<Val>() != nullptr && b.get<Val>() != nullptr ? "Tensor" : "Scalar";
  return ~lower({fmt::format("aten::ne.{}", name), {a, b}, DType::Bool}).at(0);
}

Val is_finite(Val z) {
  const Complex odd = Complex::of(z).each([](Val x) { return is_nan(x) | is_infinite(x); });
  return ~(odd.re | odd.im);
}

Val is_real(Val z) {
  return is_complex(z.dtype()) ? equal(imaginary_part(z), 0) : full(z.shape(), 1, DType::Bool);
}

Val running_product(ResultType dtype, const Arg& z, int64_t axis) {
  const Val pairs = to_pairs(Complex::of(z, dtype).joined());
  if (pairs.rank() == 1) return from_pairs(pairs);
  return from_pairs(scan(pairs, axis < 0 ? axis - 1 : axis, [](Val a, Val b) {
    return to_pairs((Complex::of(from_pairs(a)) * Complex::of(from_pairs(b))).joined());
  }));
}

Val product_along(ResultType dtype, const Arg& z, int64_t axis, bool keep) {
  Complex factors = Complex::of(z, dtype);
  if (factors.re.rank() == 0) return factors.joined();
  // A leading 1 is the product of no factors.
  const Complex one = Complex::of(full(with(factors.re.shape(), axis, 1), 1, factors.re.dtype()));
  factors = {concat({one.re, factors.re}, axis), concat({one.im, factors.im}, axis)};
  const auto last = [&](Val x) { return keep ? slice(x, axis, -1) : pick(x, axis, -1); };
  return Complex::of(running_product(dtype, {factors.joined()}, axis)).each(last).joined();
}

Val product_of_all(ResultType dtype, const Arg& z) {
  return product_along(dtype, {Complex::of(z, dtype).each(flatten).joined()}, 0, false);
}

Val any_norm(ResultType dtype, Val z, const Arg& order, const Arg& axes, const Arg& keep) {
  const auto* listed = axes.get<std::vector<Arg>>();
  const bool is_of_matrix = (listed != nullptr ? std::ssize(*listed) : z.rank()) == 2;
  const auto* name = order.get<std::string>();
  const Expr* p = order.get<Expr>();
  if (name != nullptr ? *name == "nuc" : is_of_matrix && p != nullptr && decide(eq(abs(*p), 2)))
    throw unsupported("a norm of complex matrices that needs singular values",
                      "use the Frobenius norm");
  return lower({"aten::linalg_norm", {{magnitudes(z)}, order, axes, keep}, dtype}).at(0);
}

/// The real lowering of `name`, with `change` applied to the first argument.
Lowering through(const std::string& name, Val (*change)(Val)) {
  return [=](ResultType dtype, Val z, const Arg& b, const Arg& c, const Arg& d) {
    return lower({"aten::" + name, {{change(z)}, b, c, d}, dtype});
  };
}

Val inner_product(ResultType dtype, Val a, const Arg& b, const Arg& axis) {
  const Val products = (Complex::of({conjugated(a)}, dtype) * Complex::of(b, dtype)).joined();
  return lowered("sum.dim_IntList", {{products}, axis, {Expr::boolean(false)}});
}

/// The variance of a complex tensor is the sum of those of its parts.
Lowering spread(const std::string& overload, bool root) {
  return [=](Val z, const Arg& b, const Arg& c, const Arg& d) {
    const Complex parts =
        Complex::of(z).each([&](Val x) { return lowered("var" + overload, {{x}, b, c, d}); });
    return root ? op("Sqrt", {parts.re + parts.im}) : parts.re + parts.im;
  };
}

void add_views(Table& table) {
  const auto self_inverse = [&](std::string_view names, Val (*function)(Val), auto add) {
    add(table, names, function, [=](Written written) { return function(written.value); });
  };
  self_inverse("conj conj_physical _conj_physical", conjugated, add_complex);
  self_inverse("mH adjoint matrix_H", adjoint, add_complex);
  self_inverse("_conj", conjugated, add_real_or_complex);
  self_inverse("_neg_view", negated, add_real_or_complex);
  add_complex(table, "real", real_part, write_real);
  add_real_or_complex(table, "imag", imaginary_part, write_imaginary);
  add_real_or_complex(table, "view_as_real view_as_real_copy", to_pairs,
                      [](Written written) { return from_pairs(written.value); });
  add_real_or_complex(table, "view_as_complex view_as_complex_copy", from_pairs,
                      [](Written written) { return to_pairs(written.value); });
  add_complex(table, "broadcast_tensors", [](const Vals& tensors) {
    const Dims shape = broadcast_all(mapped(tensors, real_part)).at(0).shape();
    const Arg target = {mapped(shape, [](Dim size) { return Arg{size}; })};
    return mapped(tensors, [&](Val z) { return lowered("expand", {{z}, target}); });
  });
}

void add_functions(Table& table) {
  using Z = const Complex&;
  add_complex(table, "mul.Tensor mul.Scalar multiply.Tensor multiply.Scalar", binary(operator*));
  add_complex(table,
              "div.Tensor div.Scalar divide.Tensor divide.Scalar true_divide.Tensor "
              "true_divide.Scalar",
              binary(operator/));
  add_complex(table, "add.Tensor add.Scalar", add_scaled<1>);
  add_complex(table, "sub.Tensor sub.Scalar", add_scaled<-1>);
  add_complex(table, "pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar", binary(pow));
  add_complex(table, "square", unary([](Z z) { return z * z; }));
  add_complex(table, "reciprocal", unary(reciprocal));
  add_complex(table, "sqrt", unary(sqrt));
  add_complex(table, "rsqrt", unary([](Z z) { return reciprocal(sqrt(z)); }));
  add_complex(table, "sgn", unary(sign));
  add_complex(table, "exp", unary(exp));
  add_complex(table, "expm1", unary(expm1));
  add_complex(table, "log", unary(log));
  add_complex(table, "log1p", unary(log1p));
  add_complex(table, "log2",
              unary([](Z z) { return log(z) * constant(std::numbers::log2e, 0, z); }));
  add_complex(table, "log10",
              unary([](Z z) { return log(z) * constant(std::numbers::log10e, 0, z); }));
  add_complex(table, "sinh", unary(sinh));
  add_complex(table, "cosh", unary(cosh));
  add_complex(table, "tanh", unary(tanh));
  add_complex(table, "sin", unary([](Z z) { return over_i(sinh(times_i(z))); }));
  add_complex(table, "cos", unary([](Z z) { return cosh(times_i(z)); }));
  add_complex(table, "tan", unary([](Z z) { return over_i(tanh(times_i(z))); }));
  add_complex(table, "sigmoid", unary([](Z z) {
                const Complex half = constant(0.5, 0, z);
                return half + half * tanh(half * z);
              }));
}

}  // namespace

void add_complex_math_lowerings(Table& table) {
  add_views(table);
  add_functions(table);
  add_real_or_complex(table, "complex", [](Val re, Val im) { return Complex{re, im}.joined(); });
  add_real_or_complex(table, "polar", [](Val r, Val angle) { return polar(r, angle).joined(); });
  add_real_or_complex(table, "angle", angle);
  add_real_or_complex(table, "isreal", is_real);
  add_complex(table, "abs absolute", magnitudes);
  add_complex(table, "eq.Tensor eq.Scalar", is_equal);
  add_complex(table, "isfinite", is_finite);
  add_complex(table, "prod", product_of_all);
  add_complex(table, "prod.dim_int", product_along);
  add_complex(table,
              "linalg_norm linalg_norm.ord_str linalg_matrix_norm linalg_matrix_norm.str_ord",
              any_norm);
  add_complex(table, "cumprod", running_product);
  add_complex(table, "vdot linalg_vecdot", inner_product);
  for (const char* name : {"linalg_vector_norm", "norm.Scalar", "norm.ScalarOpt_dim"})
    add_complex(table, name, through(name, magnitudes));
  for (const std::string overload : {"", ".dim", ".correction"}) {
    add_complex(table, "var" + overload, spread(overload, false));
    add_complex(table, "std" + overload, spread(overload, true));
  }
}

}  // namespace onnxport
