// The short-time Fourier transform, its inverse, and the windows that are no plain sum of cosines.
#include <numbers>

#include "aten/complex_calls.h"
#include "aten/fourier.h"
#include "aten/movement.h"
#include "aten/network.h"

namespace onnxport {
namespace {

using Length = std::optional<Dim>;
using Flag = std::optional<bool>;

bool holds_complex(Val x) { return x && is_complex(x.dtype()); }

/// `window`, or one of ones, in the middle of a frame.
Complex centred_window(Val window, Length given, Dim frame, DType dtype) {
  const Dim length = given.value_or(frame), before = floor_div(frame - length, 2);
  require(ge(length, 1) & le(length, frame));
  if (window) require(eq(window.dim(0), length));
  const auto padded = [&](Val x) { return pad_constant(x, {before}, {frame - length - before}); };
  const Complex z = Complex::of({window ? window : full({length}, 1, dtype)}, dtype);
  return z.moved(padded);
}

Val stft(ResultType result, Val x, Dim frame, Length hop, Length window_length, Val window,
         bool normalized, Flag one_sided, Ignored /*return_complex*/, Flag align_to_window) {
  const DType dtype = part_type(result);
  const Dim step = hop.value_or(floor_div(frame, 4)), width = window_length.value_or(frame);
  const Dim margin = align_to_window.value_or(false) ? floor_div(frame - width, 2) : 0;
  require(ge(step, 1) & le(frame, x.dim(-1)));
  const Dim count = floor_div(x.dim(-1) + 2 * margin - frame, step) + 1;
  const Val positions = unsqueeze(arange(count) * step, 1) + places_along(frame, step);
  const auto framed = [&](Val part) {
    return gather(pad_constant(part, {margin}, {margin}), -1, positions);
  };
  const Complex signal = Complex::of({x}, dtype);
  const Complex weights = centred_window(window, width, frame, dtype);
  const bool is_real = !holds_complex(x) && !holds_complex(window);
  const Complex frames =
      is_real ? Complex::of(framed(signal.re) * weights.re) : signal.each(framed) * weights;
  const Fourier fourier{-1, frame, false, normalized ? true_div(1, call("sqrt", frame)) : Expr(1)};
  const Complex spectra =
      one_sided.value_or(is_real) ? fourier.first_half(frames.re) : fourier.whole(frames);
  const Val z = spectra.each([](Val part) { return transpose(part, -2, -1); }).joined();
  return is_complex(result) ? z : to_pairs(z);
}

Val centred_stft(ResultType result, Val x, Dim frame, Length hop, Length window_length, Val window,
                 bool center, const Arg& mode, bool normalized, Flag one_sided,
                 Ignored /*return_complex*/, Flag align_to_window) {
  const Arg margins = {std::vector<Arg>(2, {floor_div(frame, 2)})};
  if (center) x = lowered("pad", {{x}, margins, mode, {}});
  return stft(result, x, frame, hop, window_length, window, normalized, one_sided, {},
              align_to_window);
}

/// The sum of the rows of `frames`, each of which starts `step` after the last.
Val overlap_add(Val frames, Dim step) {
  constexpr int64_t kMostLayers = 16;
  const Dims batch = part(frames.shape(), 0, -2);
  const Dim count = frames.dim(-2), frame = frames.dim(-1), length = (count - 1) * step + frame;
  const Dim layers = facts().simplify(ceil_div(frame, step));
  if (!layers.is_constant() || layers.integer() > kMostLayers) {
    const Val positions = unsqueeze(arange(count) * step, 1) + places_along(frame, step);
    const Dims flat = batch + Dims{count * frame};
    return scatter_elements(full(batch + Dims{length}, 0, frames.dtype()), -1,
                            expand(flatten(positions), flat), reshape(frames, flat), "add");
  }
  // Cut into pieces of one step, the frames form layers in which nothing overlaps.
  frames = with_length(frames, -1, layers * step);
  Val sum;
  for (const int64_t i : iota(0, layers.integer())) {
    const Val layer =
        pad_constant(slice(frames, -1, i * step, (i + 1) * step), {i, 0}, {layers - 1 - i, 0});
    sum = sum ? sum + layer : layer;
  }
  return with_length(reshape(sum, batch + Dims{(count + layers - 1) * step}), -1, length);
}

Val istft(Val x, Dim frame, Length hop, Length window_length, Val window, bool center,
          bool normalized, Flag one_sided, Length length, bool return_complex) {
  const DType dtype = part_type(x.dtype());
  const Dim step = hop.value_or(floor_div(frame, 4)), count = x.dim(-1);
  const bool is_half = one_sided ? *one_sided : decide(ne(x.dim(-2), frame));
  require(eq(x.dim(-2), is_half ? floor_div(frame, 2) + 1 : frame) & ge(count, 1) & ge(step, 1));
  const Complex weights = centred_window(window, window_length, frame, dtype);
  if (holds_complex(window)) throw unsupported("`istft` with a complex window", "use a real one");

  const Complex spectra = Complex::of(x).each([](Val part) { return transpose(part, -2, -1); });
  const Fourier fourier{-1, frame, true, true_div(1, normalized ? call("sqrt", frame) : frame)};
  const Dim begin = center ? floor_div(frame, 2) : 0;
  const Dim covered = (count - 1) * step + frame - begin;
  const Dim wanted = length.value_or(covered - begin);
  require(ge(wanted, 1));
  const auto summed = [&](Val frames) {
    return slice(overlap_add(frames, step), -1, begin, begin + wanted);
  };
  Val envelope = summed(expand(weights.re * weights.re, {count, frame}));
  // PyTorch raises where the windows leave a gap.
  envelope = where(reduce("ReduceMin", envelope, {0}, true) < 1e-11, kNaN, envelope);
  const auto signal = [&](Val frames) {
    return with_length(summed(frames * weights.re) / envelope, -1, wanted);
  };
  return return_complex ? fourier.whole(spectra).each(signal).joined()
                        : signal(fourier.from_half(spectra));
}

/// `shape` gives the window from the positions, which run from -1 to 1.
Val window_of(DType dtype, Dim length, Flag periodic, const std::function<Val(Val)>& shape) {
  const Dim span = max(periodic.value_or(true) ? length : length - 1, 1);
  const Val positions = (full_precision(cast(arange(length), dtype)) * 2 - span) / span;
  return cast(where(scalar(eq(length, 1), DType::Bool), 1, shape(positions)), dtype);
}

Val bartlett(ResultType dtype, Dim length, Flag periodic) {
  return window_of(dtype, length, periodic, [](Val t) { return 1 - op("Abs", {t}); });
}

Val hamming(ResultType dtype, Dim length, bool periodic, Expr alpha, Expr beta) {
  return window_of(dtype, length, periodic,
                   [&](Val t) { return alpha + beta * op("Cos", {t * std::numbers::pi}); });
}

Val kaiser(ResultType dtype, Dim length, Flag periodic, Expr beta) {
  return window_of(dtype, length, periodic, [&](Val t) {
    return lowered("i0", {{beta * op("Sqrt", {1 - t * t})}}) /
           lowered("i0", {{scalar(beta, t.dtype())}});
  });
}

}  // namespace

void add_stft_lowerings(Table& table) {
  add_real_or_complex(table, "stft", stft);
  add_real_or_complex(table, "stft.center", centred_stft);
  add_real_or_complex(table, "istft", istft);

  table.add("bartlett_window", [](ResultType dtype, Dim n) { return bartlett(dtype, n, true); });
  table.add("bartlett_window.periodic", bartlett);
  table.add("hamming_window.periodic_alpha",
            [](ResultType dtype, Dim n, bool periodic, Expr alpha) {
              return hamming(dtype, n, periodic, alpha, Expr::real(0.46));
            });
  table.add("hamming_window.periodic_alpha_beta", hamming);
  table.add("kaiser_window", [](ResultType dtype, Dim n) { return kaiser(dtype, n, true, 12); });
  table.add("kaiser_window.periodic",
            [](ResultType dtype, Dim n, bool periodic) { return kaiser(dtype, n, periodic, 12); });
  table.add("kaiser_window.beta", kaiser);
}

}  // namespace onnxport
