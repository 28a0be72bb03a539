#include "half/bench.h"

#include "half/draft.h"
#include "half/kinds.h"
#include "half/rounding.h"
#include "verify/inputs.h"
#include "verify/wording.h"

namespace onnxport::half {
namespace {

/// Fewer numbers than this say little about an output's scale, so that of all samples is used.
constexpr int64_t kFewElements = 64;
constexpr std::string_view kHalfPorts = "half-ports";

Tensor converted(const Tensor& tensor, DType from, DType to) {
  return tensor.dtype() == from ? Tensor::of(to, tensor.shape(), tensor.numbers()) : tensor;
}

double scale_of(const Tensor& tensor) {
  double scale = 0;
  if (!is_float(tensor.dtype())) return scale;
  for (const double number : tensor.numbers())
    if (onnxport::is_ordinary(number)) scale = std::max(scale, std::abs(number));
  return scale;
}

/// The feed for a model whose float32 inputs have become float16.
Feed with_half_inputs(Feed feed) {
  for (NamedTensor& input : feed)
    input.tensor = converted(input.tensor, DType::Float32, DType::Float16);
  return feed;
}

void check_fits(const Tensor& tensor, const std::string& port) {
  for (const double number : tensor.numbers())
    if (std::isfinite(number) && std::abs(number) > kLargestHalf)
      throw Error(kHalfPorts, "{} holds {:.3g}, which float16 cannot", port, number)
          .help("let the inputs and outputs keep their types");
}

/// The source is held to the numbers that the file can be given.
void round_inputs(Feed& feed) {
  for (auto& [name, tensor] : feed) {
    if (tensor.dtype() != DType::Float32) continue;
    check_fits(tensor, fmt::format("input `{}`", name));
    tensor = converted(converted(tensor, DType::Float32, DType::Float16), DType::Float16,
                       DType::Float32);
  }
}

Error cannot_measure(const std::string& what, const Error& cause) {
  return Error("cannot-measure", "half precision needs the ranges of values, but {}", what)
      .note(cause.diagnostic.message);
}

}  // namespace

Bench::Bench(const Model& model, const Request& request, Runtime& runtime, const Staging& staging,
             const Interrupt& interrupt)
    : graph_(model.graph),
      half_ports_(request.half_ports),
      runtime_(runtime),
      staging_(staging),
      interrupt_(interrupt),
      scales_(model.graph.outputs.size()),
      peaks_(model.value_count()) {
  measure(model, request);
  if (half_ports_) check_outputs_fit();
  order_ = iota(0, std::ssize(samples_));
  for (const auto& outputs : expected_)
    for (size_t i = 0; i < outputs.size(); ++i)
      for (const Tensor& tensor : outputs[i]) scales_[i] = std::max(scales_[i], scale_of(tensor));
}

void Bench::measure(const Model& model, const Request& request) {
  const std::unique_ptr<Model> probed = copy_of(model);
  const Ints places = add_probes(*probed);
  spell_out_rounding(*probed);
  Draft draft(*probed, staging_, interrupt_);
  try {
    draft.load(runtime_, true);
  } catch (const Error& error) {
    if (error.diagnostic.fault == Fault::Usage) throw;
    throw cannot_measure(runtime_.name() + " cannot load the graph", error);
  }
  std::optional<Error> first_failure;
  const auto attempt = [&](const std::function<Sample()>& make) {
    interrupt_();
    Sample sample;
    std::vector<Tensors> outputs;
    try {
      sample = make();
      if (half_ports_) round_inputs(sample.feed);
      outputs = draft.run(sample.feed);
    } catch (const Error& error) {
      if (error.diagnostic.code == kHalfPorts) throw;
      const Error failure = cannot_measure(
          sample.is_real ? "the graph fails on " + sample.purpose : "no inputs could be made up",
          error);
      if (sample.is_real) throw Error(failure);
      if (!first_failure) first_failure = failure;
      return false;
    }
    const std::vector<double> peaks = outputs.back().at(0).numbers();
    for (size_t id = 0; id < places.size(); ++id)
      if (places[id] >= 0) peaks_[id].add(peaks.at(places[id]));
    expected_.push_back(part(outputs, 0, -1));
    samples_.push_back(std::move(sample));
    return true;
  };
  for (const Choices& choices : request.samples)
    for (const auto& make : choices)
      if (attempt(make)) break;
  if (samples_.empty()) throw first_failure.value().help("give real inputs as examples").usage();
}

void Bench::check_outputs_fit() const {
  for (size_t i = 0; i < graph_.outputs.size(); ++i)
    if (is_full(graph_.outputs[i]))
      for (const auto& outputs : expected_)
        check_fits(outputs[i].at(0), fmt::format("output `{}`", graph_.ports[i].name));
}

Miss Bench::miss_in(size_t sample, size_t output, const Tensors& results) const {
  const Tensors& all_expected = expected_[sample][output];
  const bool was_narrowed = half_ports_ && is_full(graph_.outputs[output]);
  const Tensors all_got = mapped(results, [&](const Tensor& tensor) {
    return was_narrowed ? converted(tensor, DType::Float16, DType::Float32) : tensor;
  });
  Miss worst{.sample = sample};
  const auto note = [&](double error, const std::string& how) {
    if (error <= worst.error) return;
    worst.error = error;
    worst.text = fmt::format("output `{}` differs {}: {}", graph_.ports[output].name,
                             occasion({samples_[sample].purpose, samples_[sample].sizes}), how);
  };
  if (!std::ranges::equal(all_got, all_expected, same_type)) {
    note(HUGE_VAL, fmt::format("it is {} instead of {}", join(mapped(all_got, type_text)),
                               join(mapped(all_expected, type_text))));
    return worst;
  }
  for (size_t i = 0; i < all_got.size(); ++i) {
    const Tensor &got = all_got[i], &expected = all_expected[i];
    if (got == expected) continue;
    if (!is_plain(got.dtype())) {
      note(HUGE_VAL, "its elements are not the same");
    } else if (const Comparison result = onnxport::compare(got, expected); !is_float(got.dtype())) {
      note(static_cast<double>(result.wrong) / got.numel(),
           fmt::format("{} of {} elements are not the same", result.wrong, got.numel()));
    } else {
      const double own = got.numel() < kFewElements ? scale_of(expected) : 0;
      const double error = own > 0 ? result.error * own / scales_[output] : result.error;
      note(error, std::isfinite(error) ? fmt::format("its error is {:.2g}", error)
                                       : "it is not finite in the same places");
    }
  }
  return worst;
}

std::vector<Miss> Bench::compare(Model& halved, Runtime& runtime, bool as_written, double limit) {
  Draft draft(halved, staging_, interrupt_);
  try {
    draft.load(runtime, as_written);
  } catch (const Error& error) {
    throw Error("runtime-failed", "{} cannot load the file in half precision", runtime.name())
        .note(error.diagnostic.message);
  }
  std::vector<Miss> misses;
  for (auto next = order_.begin(); next != order_.end(); ++next) {
    interrupt_();
    const size_t index = *next;
    const Sample& sample = samples_[index];
    Miss& worst = misses.emplace_back(Miss{.sample = index});
    try {
      const auto got = draft.run(half_ports_ ? with_half_inputs(sample.feed) : sample.feed);
      for (size_t i = 0; i < graph_.outputs.size(); ++i)
        if (Miss miss = miss_in(index, i, got.at(i)); miss.error > worst.error) worst = miss;
    } catch (const Error& error) {
      worst = {
          HUGE_VAL, index,
          fmt::format("it fails {}: {}", occasion({sample.purpose, sample.sizes}), error.what())};
    }
    if (worst.error <= limit) continue;
    std::rotate(order_.begin(), next, next + 1);
    break;
  }
  std::ranges::stable_sort(misses, std::greater(), &Miss::error);
  return misses;
}

std::vector<Miss> Bench::simulate(Model& halved, double limit) {
  spell_out_rounding(halved);
  return compare(halved, runtime_, true, limit);
}

std::vector<Miss> Bench::run(Model& halved, Runtime& runtime, double limit) {
  return compare(halved, runtime, false, limit);
}

}  // namespace onnxport::half
