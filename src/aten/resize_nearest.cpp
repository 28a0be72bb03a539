// Nearest-neighbour resampling. PyTorch multiplies by a rounded step where runtimes divide by a
// rounded scale, and at some sizes the two choose different entries.
#include <cmath>

#include "aten/network.h"
#include "aten/resize.h"

namespace onnxport {
namespace {

bool is_power_of_two(double number) {
  int exponent = 0;
  return std::frexp(number, &exponent) == 0.5;
}

/// The factor, if it is a power of two, with which nothing is rounded.
std::optional<double> exact_factor(const Stretch& s) {
  if (s.scale && !(s.scale->is_constant() && s.takes_size_from_scale())) return std::nullopt;
  const auto factor = s.scale ? s.scale->number() : fixed_ratio(s);
  return factor && is_power_of_two(*factor) ? factor : std::nullopt;
}

/// Whether a Resize to the sizes chooses the same entries as PyTorch.
bool resize_agrees(const Stretch& s, bool centered) {
  // Up to this length, rounding moves no sample by as much as half the distance to the next.
  constexpr int64_t kLongest = 1 << 21;
  if (s.scale) return false;
  if (const auto ratio = fixed_ratio(s)) {
    if (is_power_of_two(*ratio)) return true;
    // With a whole factor only the first sample of each entry can slip, if the step rounds down.
    const bool may_slip = !centered && *ratio * static_cast<float>(1 / *ratio) < 1 - 0x1p-25;
    if (*ratio == std::floor(*ratio) && !may_slip && prove(le(s.to, kLongest))) return true;
  }
  if (centered || !s.from.is_constant() || !s.to.is_constant()) return false;
  const auto from = static_cast<float>(s.from.integer()), to = static_cast<float>(s.to.integer());
  // Both must give the true quotient, so that it does not matter how a runtime rounds.
  return std::ranges::all_of(iota(0, s.to.integer()), [&](int64_t i) {
    const int64_t exact = i * s.from.integer() / s.to.integer();
    const auto place = static_cast<float>(i);
    return static_cast<int64_t>(place * (from / to)) == exact &&
           static_cast<int64_t>(place / (to / from)) == exact;
  });
}

/// PyTorch's CPU code has a second kernel for small images, which rounds in other places.
Cond is_small_image(const Stretches& stretches) {
  return stretches.size() == 2 ? le(stretches[0].to + stretches[1].to, 128) : Expr::boolean(false);
}

Val rounded(Val x) { return cast(x, DType::Float32); }

Val source_positions(const Stretch& s, bool centered, Cond is_small, bool is_double) {
  Expr step = s.step();
  if (!centered && s.scale) {
    const auto where_grown = [&](int factor, Expr otherwise) {
      return select(is_small & eq(s.to, factor * s.from), true_div(1, factor), otherwise);
    };
    step = facts().simplify(where_grown(1, where_grown(2, step)));
  }
  Val places;
  if (centered || is_double) {
    const Expr single = call("float32", step), half = Expr::real(0.5);
    const Val counts = cast(places_along(s.to, s.from), DType::Float64);
    places =
        (centered ? counts + half : counts) * (is_double ? select(is_small, single, step) : single);
    if (centered && !is_double) {
      const Expr shift = select(is_small, Expr::real(0), half);
      places = rounded(places - shift) + shift;
    }
  } else {
    places = rounded(places_along(s.to, s.from)) * step;
  }
  return minimum(cast(rounded(places), DType::Int64), s.from - 1);
}

}  // namespace

Val resize_nearest(Val x, const Stretches& stretches, bool centered) {
  if (is_single_precision(x) || x.dtype() == DType::UInt8) {
    const Attributes attributes = {
        {"mode", "nearest"},
        {"coordinate_transformation_mode", centered ? "half_pixel" : "asymmetric"},
        {"nearest_mode", centered ? "round_prefer_ceil" : "floor"}};
    if (std::ranges::all_of(stretches,
                            [&](const Stretch& s) { return resize_agrees(s, centered); }))
      return resize_to_sizes(x, stretches, attributes);
    if (const auto factors = mapped(stretches, exact_factor); !contains(factors, std::nullopt))
      return resize_by_scales(x, stretches, mapped(factors, [](auto f) { return Expr::real(*f); }),
                              attributes);
  }
  // The last axis is the slowest to gather, so it goes while the tensor is likely smallest.
  for (int64_t i = std::ssize(stretches) - 1; i >= 0; --i) {
    const Stretch& s = stretches[i];
    if (s.scale || !facts().equal(s.from, s.to))
      x = take(
          x, i + 2,
          source_positions(s, centered, is_small_image(stretches), x.dtype() == DType::Float64));
  }
  return x;
}

}  // namespace onnxport
