#include "aten/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "aten/movement.h"

namespace onnxport {
namespace {

/// Up to these lengths, a product with a table is faster than ONNX Runtime's DFT.
constexpr int64_t kLongestTable = 512, kLongestTableForPowerOfTwo = 128;

bool is_power_of_two(Dim n) {
  return n.is_constant() && std::has_single_bit(static_cast<uint64_t>(n.integer()));
}

bool suits_table(Dim n) {
  return n.is_constant() &&
         n.integer() <= (is_power_of_two(n) ? kLongestTableForPowerOfTwo : kLongestTable);
}

/// The sine of `steps` / `turn` turns, which is exactly 0 where it should be.
double sine(int64_t steps, int64_t turn) {
  steps %= turn;
  if (2 * steps % turn == 0) return 0;
  return std::sin(2 * std::numbers::pi * static_cast<double>(steps) / static_cast<double>(turn));
}

/// The scaled roots of unity of `f`, to the power of row times column.
Complex roots(const Fourier& f, int64_t rows, int64_t columns, DType dtype) {
  const int64_t n = f.length.integer();
  const auto table = [&](int64_t quarter_turns) {
    std::vector<double> entries;
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t column = 0; column < columns; ++column)
        entries.push_back(f.scale.number() * sine(4 * row * column + quarter_turns * n, 4 * n));
    return Builder::current().constant_copy(Tensor::of(dtype, {rows, columns}, entries));
  };
  return {table(1), table(f.inverse ? 0 : 2)};
}

Complex by_table(const Fourier& f, const Complex& z, int64_t samples, int64_t bins) {
  const Complex rows =
      z.moved([&](Val x) { return move_axis(with_length(x, f.axis, samples), f.axis, -1); });
  return matrix_product(rows, roots(f, samples, bins, z.re.dtype())).each([&](Val x) {
    return move_axis(x, -1, f.axis);
  });
}

/// The smaller of two factors of `n` that both suit a table, if there are such.
std::optional<int64_t> factor_for_tables(Dim n) {
  if (!n.is_constant() || is_power_of_two(n)) return std::nullopt;
  for (auto factor = static_cast<int64_t>(std::sqrt(n.number()));
       factor * kLongestTable >= n.integer(); --factor)
    if (n.integer() % factor == 0) return factor;
  return std::nullopt;
}

/// One step of Cooley and Tukey's method: the signal as a matrix, transformed both ways.
Complex by_two_tables(const Fourier& f, const Complex& z, int64_t rows, int64_t bins) {
  const int64_t columns = f.length.integer() / rows, kept = (bins + rows - 1) / rows;
  const Complex matrices = z.moved([&](Val x) {
    x = move_axis(with_length(x, f.axis, f.length), f.axis, -1);
    return reshape(x, part(x.shape(), 0, -1) + Dims{rows, columns});
  });
  const Complex halfway =
      by_table({-2, rows, f.inverse}, matrices, rows, rows) * roots(f, rows, columns, z.re.dtype());
  return by_table({-1, columns, f.inverse}, halfway, columns, kept).each([&](Val x) {
    x = reshape(transpose(x, -2, -1), part(x.shape(), 0, -2) + Dims{kept * rows});
    return move_axis(with_length(x, -1, bins), -1, f.axis);
  });
}

Complex by_node(const Fourier& f, const Complex& z, Dim bins) {
  // At other lengths ONNX Runtime's float32 loses digits: the error is 0.4% at 16000.
  const DType dtype = z.re.dtype(), working = is_power_of_two(f.length) ? dtype : DType::Float64;
  const int64_t axis = axis_in(z.re, f.axis);
  const bool lacks_batch = axis == 0;
  const bool one_sided = z.is_real() && !f.inverse && bins != f.length;
  Val x = with_length(z.is_real() ? unsqueeze(z.re, -1) : to_pairs(z.joined()), axis, f.length);
  x = cast(lacks_batch ? unsqueeze(x, 0) : x, working);
  const int64_t place = lacks_batch ? 1 : axis;
  const TensorType type{working, with(with(x.shape(), -1, 2), place, one_sided ? bins : f.length)};
  const Attributes attributes = {{"inverse", f.inverse ? 1 : 0}, {"onesided", one_sided ? 1 : 0}};
  const Val y = Builder::current()
                    .typed_node("DFT", {x, Val(), scalar(place, DType::Int64)}, attributes, {type})
                    ->outputs[0];
  const Val kept = with_length(lacks_batch ? squeeze(y, 0) : y, axis, bins);
  // The inverse DFT divides by the length.
  const Expr scale = f.scale == true_div(1, f.length) && f.inverse ? Expr(1)
                     : f.inverse                                   ? f.scale * f.length
                                                                   : f.scale;
  return Complex::of(from_pairs(cast(kept, dtype) * scale));
}

Complex transform(const Fourier& f, const Complex& z, Dim bins) {
  require(ge(f.length, 1));
  if (!suits_table(f.length)) {
    const auto factor = factor_for_tables(f.length);
    return factor ? by_two_tables(f, z, *factor, bins.integer()) : by_node(f, z, bins);
  }
  const Dim given = z.re.dim(f.axis);
  const Dim samples = given.is_constant() ? max(min(given, f.length), 1) : f.length;
  return by_table(f, z, samples.integer(), bins.integer());
}

Dim half_of(Dim length) { return facts().simplify(floor_div(length, 2) + 1); }

}  // namespace

Val with_length(Val x, int64_t axis, Dim length) {
  const Dim given = x.dim(axis);
  if (facts().equal(given, length)) return x;
  // A negative amount crops.
  const Dims none(x.rank(), 0);
  if (!prove(ge(given, length)))
    return op("Pad", {x, sizes(none + with(none, axis, length - given))});
  return slice(x, axis, 0, length);
}

Complex Fourier::whole(const Complex& z) const { return transform(*this, z, length); }

Complex Fourier::first_half(Val x) const {
  return transform(*this, Complex::of(x), half_of(length));
}

Val Fourier::from_half(const Complex& half) const {
  // Each bin but the lowest and the highest stands for its mirror image too.
  const Val bins = arange(half_of(length));
  const Val counts = cast((bins > 0) & (bins * 2 < length), half.re.dtype()) + 1;
  const auto weighed = [&](Val x) {
    return with_length(x, axis, half_of(length)) * along(counts, axis, x.rank());
  };
  return whole(half.moved(weighed)).re;
}

}  // namespace onnxport
