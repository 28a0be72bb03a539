#include "verify/references.h"

#include "verify/inputs.h"

namespace onnxport {
namespace {

Results one_each(const Tensors& outputs) {
  return mapped(outputs, [](const Tensor& output) { return Tensors{output}; });
}

/// About the error that a few roundings leave.
double rounding_noise(DType dtype) {
  if (dtype == DType::Float16) return 0x1p-10;
  return dtype == DType::BFloat16 ? 0x1p-7 : 0x1p-21;
}

}  // namespace

Results ModelReference::run(const Feed& feed) {
  return one_each(source_.run(mapped(feed, &NamedTensor::tensor)));
}

Results ModelReference::run_with_noise(const Feed& feed, int seed) {
  return one_each(source_.run_with_noise(mapped(feed, &NamedTensor::tensor), seed));
}

void Session::load(const std::filesystem::path& file, bool as_written) {
  if (loaded_ == std::pair(file, as_written)) return;
  loaded_.reset();
  as_written ? runtime_.load_as_written(file) : runtime_.load(file);
  loaded_ = {file, as_written};
}

Results Session::run(const std::filesystem::path& file, bool as_written, const Feed& feed) {
  load(file, as_written);
  if (is_random_) loaded_.reset();
  return runtime_.run_nested(feed);
}

Results RunnableFile::ordered(const Results& results) const {
  return mapped(order_, [&](int64_t position) { return results.at(position); });
}

// Fused kernels round differently, which is the only noise that a model of integer inputs has.
Results RunnableFile::run_with_noise(const Feed& feed, int seed) {
  Random random(seed);
  std::normal_distribution<double> normal;
  return run_as_written(mapped(feed, [&](const NamedTensor& input) {
    const DType dtype = input.tensor.dtype();
    if (!is_float(dtype)) return input;
    const auto shaken = mapped(input.tensor.numbers(), [&](double number) {
      return number * (1 + rounding_noise(dtype) * normal(random));
    });
    return NamedTensor{input.name, Tensor::of(dtype, input.tensor.shape(), shaken)};
  }));
}

}  // namespace onnxport
