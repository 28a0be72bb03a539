#include "verify/judge.h"

#include <utility>

#include "verify/wording.h"

namespace onnxport {
namespace {

constexpr int kNoisyRuns = 3;

bool same_types(const Results& a, const Results& b) {
  return std::ranges::equal(
      a, b, [](const Tensors& x, const Tensors& y) { return std::ranges::equal(x, y, same_type); });
}

}  // namespace

std::optional<Error> Judge::check(const std::string& name, size_t output, const Tensors& got,
                                  bool types_only) {
  const Tensors& expected = case_.expected[output];
  const auto differs = [&](const std::string& how) {
    return Error("verification-failed", "output `{}` differs {}: {}", name, occasion(case_.trial),
                 how);
  };
  if (!std::ranges::equal(got, expected, same_type))
    return differs(fmt::format("the file gives ({}), the source ({})", join(mapped(got, type_text)),
                               join(mapped(expected, type_text))));
  for (size_t i = 0; i < got.size() && !types_only; ++i) {
    Comparison result = compare_any(got[i], expected[i]);
    if (result.wrong > 0 && !is_plain(got[i].dtype()))
      return differs("its elements are not the same");
    if (result.wrong > 0) result = with_noise(got[i], output, i);
    if (result.wrong > 0) {
      Error error = differs(extent_text(result, got[i]));
      error.note(worst_text(result, got[i], "the source"));
      if (const double moved = own_error(output, i); moved > 0)
        error.note(
            fmt::format("under rounding noise, the source differs from itself by {:.2g}", moved));
      return error;
    }
    case_.trial.error = std::max(case_.trial.error, result.error);
  }
  return std::nullopt;
}

/// How far noise moved the source's result, if that is beyond the tolerance.
double Judge::own_error(size_t output, size_t i) const {
  double largest = 0;
  for (const Results& run : noisy_)
    if (const Comparison own = compare(run[output][i], meant()[output][i]); own.wrong > 0)
      largest = std::max(largest, own.error);
  return largest;
}

// Noise is measured from the reference as written. What optimizing does to it may be the runtime's
// mistake, and so widens no tolerance.
Comparison Judge::with_noise(const Tensor& got, size_t output, size_t i) {
  if (!std::exchange(case_.trial.needed_noise, true)) {
    reference_as_written_ = attempt([&] { return reference_.run_as_written(case_.feed); });
    for (int seed = 0; seed < kNoisyRuns && reference_as_written_; ++seed)
      if (auto run = attempt([&] { return reference_.run_with_noise(case_.feed, seed); }))
        noisy_.push_back(std::move(*run));
  }
  const auto pick = [&](const Results& results) { return results[output][i]; };
  const Tensor expected = pick(case_.expected), written = pick(meant());
  const Tensors noisy = mapped(noisy_, pick);
  const Comparison result = compare_any(got, expected, noisy, &written);
  if (result.wrong == 0 || compare_any(written, expected).wrong == 0) return result;
  if (const Comparison plain = compare_any(got, written, noisy); plain.wrong == 0) return plain;
  if (!file_as_written_)
    file_as_written_ = attempt([&] { return file_.run_as_written(case_.feed); });
  if (!file_as_written_) return result;
  const Comparison plain = compare_any(pick(*file_as_written_), written, noisy);
  return plain.wrong == 0 ? plain : result;
}

/// A run that fails excuses nothing.
std::optional<Results> Judge::attempt(const std::function<Results()>& run) const {
  try {
    Results results = run();
    return same_types(results, case_.expected) ? std::optional(std::move(results)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace onnxport
