#include "aten/complex.h"

#include "aten/movement.h"

namespace onnxport {
namespace {

constexpr const char* kParts = "onnxport::Complex";

DType complex_type(DType dtype) {
  if (dtype == DType::Float32) return DType::Complex64;
  if (dtype == DType::Float64) return DType::Complex128;
  throw unsupported(fmt::format("a complex tensor with parts of type {}", name_of(dtype)),
                    "compute this step in float32");
}

Val virtual_node(Val re, Val im, Attributes attributes = {}) {
  const TensorType type{complex_type(re.dtype()), re.shape()};
  return Builder::current().typed_node(kParts, {re, im}, std::move(attributes), {type})->outputs[0];
}

bool is_made_by(Val x, std::string_view op) {
  return x->producer != nullptr && x->producer->op == op;
}

Val part_of_constant(Val z, size_t index) {
  const auto pairs = std::make_shared<Tensor>(as_stored(*z->constant));
  const Val found = Builder::current().constant(
      {pairs->dtype(), z->constant->shape(), part(pairs->strides(), 0, -1),
       pairs->data() + index * size_of(pairs->dtype()), pairs});
  if (found->name.empty() && !z->name.empty())
    found->name = z->name + (index == 0 ? ".real" : ".imag");
  return found;
}

Val part_of(Val z, size_t index) {
  if (z->constant) return part_of_constant(z, index);
  if (is_made_by(z, kParts)) return z->producer->inputs[index];
  // Tracking reshapes and expands values without looking at their type.
  if (!is_made_by(z, "Reshape") && !is_made_by(z, "Expand"))
    throw unsupported("a complex tensor that is made in this way",
                      "make its two parts, and join them with `torch.complex`");
  const Node& node = *z->producer;
  const Vals inputs =
      mapped(node.inputs, [&](Val x) { return is_complex(x.dtype()) ? part_of(x, index) : x; });
  const TensorType type{part_type(z.dtype()), z.shape()};
  return Builder::current().typed_node(node.op, inputs, node.attributes, {type})->outputs[0];
}

/// The pairs of which `z` names the two columns, if there are any.
Val pairs_behind(const Complex& z) {
  if (!is_made_by(z.re, "Gather")) return {};
  const Val source = z.re->producer->inputs[0];
  const bool is_pairs = source.dim(-1) == 2 && source.rank() == z.re.rank() + 1;
  return is_pairs && pick(source, -1, 0).is(z.re) && pick(source, -1, 1).is(z.im) ? source : Val();
}

/// A product that leaves out the terms that are known to be zero.
template <typename Times>
Complex product_of(const Complex& a, const Complex& b, const Times& times) {
  if (a.is_real()) return b.each([&](Val x) { return times(a.re, x); });
  if (b.is_real()) return a.each([&](Val x) { return times(x, b.re); });
  return {times(a.re, b.re) - times(a.im, b.im), times(a.re, b.im) + times(a.im, b.re)};
}

}  // namespace

DType part_type(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
}

Complex Complex::of(Val z) {
  if (is_complex(z.dtype())) return {part_of(z, 0), part_of(z, 1)};
  return {z, full(z.shape(), 0, z.dtype())};
}

Complex Complex::of(const Arg& z, DType dtype) {
  const DType real = part_type(dtype);
  if (const Expr* number = z.get<Expr>()) return of(scalar(*number, real));
  const Val tensor = std::get<Val>(z.value);
  if (!is_complex(tensor.dtype())) return of(cast(tensor, real));
  return of(tensor).each([&](Val x) { return cast(x, real); });
}

Val Complex::joined() const {
  const Vals parts = broadcast_all({re, im});
  return virtual_node(parts[0], parts[1]);
}

bool Complex::is_real() const {
  const Val filler = is_made_by(im, "Expand") ? Val(im->producer->inputs[0]) : im;
  const auto is_zero = [](Expr e) { return e.is_constant() && e.number() == 0; };
  return filler->elements && std::ranges::all_of(*filler->elements, is_zero);
}

Val from_pairs(Val pairs) {
  require(eq(pairs.dim(-1), 2));
  return virtual_node(pick(pairs, -1, 0), pick(pairs, -1, 1));
}

Val to_pairs(Val z) {
  const Complex parts = Complex::of(z);
  const Val known = pairs_behind(parts);
  return known ? known : stack({parts.re, parts.im}, -1);
}

Tensor as_stored(const Tensor& z) {
  if (!is_complex(z.dtype())) return z;
  const Ints strides = mapped(z.strides(), [](int64_t stride) { return 2 * stride; });
  return {part_type(z.dtype()), z.shape() + Ints{2}, strides + Ints{1}, z.data(),
          std::make_shared<Tensor>(z)};
}

Val complex_number(double re, double im) {
  return virtual_node(scalar(Expr::real(re), DType::Float64),
                      scalar(Expr::real(im), DType::Float64), {{"number", 1}});
}

bool is_complex_number(Val z) {
  return is_made_by(z, kParts) && z->producer->attributes.contains("number");
}

Complex conjugate(const Complex& z) { return {z.re, -z.im}; }
Complex operator+(const Complex& a, const Complex& b) { return {a.re + b.re, a.im + b.im}; }
Complex operator-(const Complex& a, const Complex& b) { return {a.re - b.re, a.im - b.im}; }

Complex operator*(const Complex& a, const Complex& b) {
  return product_of(a, b, [](Val x, Val y) { return x * y; });
}

Complex operator/(const Complex& a, const Complex& b) {
  if (b.is_real()) return a.each([&](Val x) { return x / b.re; });
  // Scaled, so that the squares neither overflow nor vanish.
  const Val scale = maximum(op("Abs", {b.re}), op("Abs", {b.im})), is_zero = equal(scale, 0);
  const Complex unit = {where(is_zero, 1, b.re / scale), where(is_zero, 0, b.im / scale)};
  const Val divisor = (unit.re * unit.re + unit.im * unit.im) * scale;
  return (a * conjugate(unit)).each([&](Val x) { return x / divisor; });
}

Complex matrix_product(const Complex& a, const Complex& b) {
  return product_of(a, b, [](Val x, Val y) { return op("MatMul", {x, y}); });
}

}  // namespace onnxport
