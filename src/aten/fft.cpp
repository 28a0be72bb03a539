// torch.fft, and the operators that it is built on.
#include "aten/complex_calls.h"
#include "aten/fourier.h"
#include "aten/movement.h"

namespace onnxport {
namespace {

/// Which side of a transform is real, and so has only half of the other side.
enum class RealSide : uint8_t { Neither, Signal, Result };
/// Numbered as in PyTorch.
enum class Scaling : uint8_t { None, ByRoot, ByLength };
using Norm = std::optional<std::string>;

struct Transform {
  RealSide real;
  bool inverse;

  Scaling scaling_for(const Norm& norm) const {
    if (norm == "ortho") return Scaling::ByRoot;
    return (norm == "forward") == inverse ? Scaling::None : Scaling::ByLength;
  }

  /// The length -1 is the usual one. The last of `axes` is the one that may be halved.
  Val operator()(Val x, const Ints& axes, Dims lengths, Scaling scaling) const {
    lengths.resize(axes.size(), -1);
    const bool is_whole_number = !is_float(x.dtype()) && !is_complex(x.dtype());
    Complex z = Complex::of(is_whole_number ? cast(x, DType::Float32) : x);
    const auto step = [&](size_t i) {
      const Dim given = x.dim(axes[i]);
      const bool is_halved = real == RealSide::Result && i + 1 == axes.size();
      const Dim usual = is_halved ? 2 * (given - 1) : given;
      const Dim n = facts().simplify(select(eq(lengths[i], -1), usual, lengths[i]));
      const Expr scale = scaling == Scaling::None     ? Expr(1)
                         : scaling == Scaling::ByRoot ? true_div(1, call("sqrt", n))
                                                      : true_div(1, n);
      return Fourier{axes[i], n, inverse, scale};
    };
    const size_t whole_axes = axes.size() - (real == RealSide::Neither ? 0 : 1);
    if (real == RealSide::Signal) z = step(whole_axes).first_half(z.re);
    for (size_t i = whole_axes; i-- > 0;) z = step(i).whole(z);
    return real == RealSide::Result ? step(whole_axes).from_half(z) : z.joined();
  }
};

void add_transforms(Table& table, std::string_view name, Transform transform) {
  add_real_or_complex(table, fmt::format("fft_{}", name),
                      [=](Val x, const Dims& length, int64_t axis, const Norm& norm) {
                        return transform(x, {axis}, length, transform.scaling_for(norm));
                      });
  add_real_or_complex(
      table, fmt::format("fft_{0}2 fft_{0}n", name),
      [=](Val x, const Dims& lengths, const std::optional<Ints>& axes, const Norm& norm) {
        const Ints last = iota(lengths.empty() ? 0 : x.rank() - std::ssize(lengths), x.rank());
        return transform(x, axes.value_or(last), lengths, transform.scaling_for(norm));
      });
}

Val complex_to_complex(Val x, const Ints& axes, int64_t scaling, bool forward) {
  return Transform{RealSide::Neither, !forward}(x, axes, {}, static_cast<Scaling>(scaling));
}

Val real_to_complex(Val x, const Ints& axes, int64_t scaling, bool one_sided) {
  const Transform transform{one_sided ? RealSide::Signal : RealSide::Neither, false};
  return transform(x, axes, {}, static_cast<Scaling>(scaling));
}

Val complex_to_real(Val x, const Ints& axes, int64_t scaling, Dim length) {
  return Transform{RealSide::Result, true}(x, axes, with(Dims(axes.size(), -1), -1, length),
                                           static_cast<Scaling>(scaling));
}

template <bool kInverse>
Val shift(Val x, const Ints& axes) {
  for (const int64_t axis : axes_in(x, axes)) {
    const Dim cut = floor_div(x.dim(axis) + (kInverse ? 0 : 1), 2);
    x = rejoin({slice(x, axis, cut), slice(x, axis, 0, cut)}, axis, x);
  }
  return x;
}

Val frequencies_of(Val bins, DType dtype, Dim length, Expr spacing) {
  return cast(full_precision(cast(bins, dtype)) * true_div(1, length * spacing), dtype);
}

Val frequencies(ResultType dtype, Dim length, Expr spacing) {
  const Val bins = arange(length);
  return frequencies_of(where(bins * 2 < length, bins, bins - length), dtype, length, spacing);
}

Val half_frequencies(ResultType dtype, Dim length, Expr spacing) {
  return frequencies_of(arange(floor_div(length, 2) + 1), dtype, length, spacing);
}

}  // namespace

void add_fft_lowerings(Table& table) {
  add_transforms(table, "fft", {RealSide::Neither, false});
  add_transforms(table, "ifft", {RealSide::Neither, true});
  add_transforms(table, "rfft", {RealSide::Signal, false});
  add_transforms(table, "ihfft", {RealSide::Signal, true});
  add_transforms(table, "hfft", {RealSide::Result, false});
  add_transforms(table, "irfft", {RealSide::Result, true});
  add_real_or_complex(table, "_fft_c2c", complex_to_complex);
  add_real_or_complex(table, "_fft_r2c", real_to_complex);
  add_real_or_complex(table, "_fft_c2r", complex_to_real);
  table.add("fft_fftshift", shift<false>);
  table.add("fft_ifftshift", shift<true>);
  table.add("fft_fftfreq", frequencies);
  table.add("fft_rfftfreq", half_frequencies);
}

}  // namespace onnxport
