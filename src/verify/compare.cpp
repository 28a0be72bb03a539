#include "verify/compare.h"

#include <cmath>

#include "verify/inputs.h"

namespace onnxport {
namespace {

/// The file may move this many times as far as the source does under noise.
constexpr double kNoiseMultiple = 8;
/// However far the source moves, the tolerance grows by at most this share of the output's scale.
constexpr double kMostNoise = 0.01;
/// Where noise makes elements jump (a threshold, an argmax), this many times as many may jump in
/// the file, and at most this share of all.
constexpr size_t kJumpMultiple = 4;
constexpr double kMostJumps = 0.02;

double distance(double got, double expected) {
  if (got == expected || (std::isnan(got) && std::isnan(expected))) return 0;
  if (!std::isfinite(got) || !std::isfinite(expected)) return HUGE_VAL;
  // Numbers that stand for infinity are left out of the scale, so they have one of their own.
  const double gap = std::abs(got - expected);
  return !is_ordinary(expected) && gap <= 1e-4 * std::abs(expected) ? 0 : gap;
}

std::vector<double> distances(const Tensor& got, const Tensor& expected) {
  std::vector<double> gaps = got.numbers();
  std::ranges::transform(gaps, expected.numbers(), gaps.begin(), distance);
  if (!is_float(expected.dtype())) {  // doubles cannot tell all 64-bit integers apart
    const Ints ours = got.integers(), theirs = expected.integers();
    for (size_t i = 0; i < gaps.size(); ++i)
      if (ours[i] != theirs[i]) gaps[i] = std::max(gaps[i], 1.0);
  }
  return gaps;
}

double scale_of(const Tensor& tensor) {
  double scale = 0;
  for (const double number : tensor.numbers())
    if (is_ordinary(number)) scale = std::max(scale, std::abs(number));
  return scale;
}

size_t count_above(const std::vector<double>& gaps, double limit) {
  return std::ranges::count_if(gaps, [&](double gap) { return gap > limit; });
}

}  // namespace

double relative_tolerance(DType dtype) {
  switch (dtype) {
    case DType::Float64: return 1e-5;  // ONNX holds attributes such as epsilon in float32
    case DType::Float32: return 1e-4;
    case DType::Float16: return 1e-2;
    case DType::BFloat16: return 5e-2;
    default: return 0;
  }
}

Comparison compare(const Tensor& got, const Tensor& expected, const std::vector<Tensor>& noisy,
                   DType computed_in, const Tensor* undisturbed) {
  if (expected.numel() == 0) return {};
  const double relative =
      is_float(expected.dtype())
          ? std::max(relative_tolerance(expected.dtype()), relative_tolerance(computed_in))
          : 0;
  const double scale = relative > 0 ? scale_of(expected) : 0;
  // An output that should be zero is all rounding error, and has no scale to go by.
  const double most_noise = std::max(kMostNoise * scale, relative);

  double moved = 0;
  size_t jumps = 0;
  for (const Tensor& run : noisy) {
    const std::vector<double> gaps =
        distances(run, undisturbed != nullptr ? *undisturbed : expected);
    jumps = std::max(jumps, count_above(gaps, most_noise));
    for (const double gap : gaps)
      if (gap <= most_noise) moved = std::max(moved, gap);
  }
  const double tolerance = relative * scale + std::min(kNoiseMultiple * moved, most_noise);

  const std::vector<double> gaps = distances(got, expected);
  const size_t beyond = count_above(gaps, tolerance);
  const size_t allowed =
      std::min(kJumpMultiple * jumps, static_cast<size_t>(kMostJumps * gaps.size()));
  const size_t worst = std::ranges::max_element(gaps) - gaps.begin();
  Comparison result{.error = gaps[worst] / (scale > 0 ? scale : 1), .worst = worst};
  if (beyond > allowed) {
    result.wrong = beyond;
    result.got = got.numbers()[worst];
    result.expected = expected.numbers()[worst];
  }
  return result;
}

Comparison compare_any(const Tensor& got, const Tensor& expected, const std::vector<Tensor>& noisy,
                       const Tensor* undisturbed) {
  if (is_plain(got.dtype())) return compare(got, expected, noisy, DType::Float64, undisturbed);
  if (got == expected) return {};
  return {.error = 1, .wrong = static_cast<size_t>(got.numel())};
}

double error_of(const Tensor& got, const Tensor& expected) {
  const bool fits = got.dtype() == expected.dtype() && got.shape() == expected.shape();
  return fits ? compare_any(got, expected).error : HUGE_VAL;
}

}  // namespace onnxport
