// The two things that verification holds against each other.
#pragma once

#include <filesystem>

#include "trace/signature.h"

namespace onnxport {

using Tensors = std::vector<Tensor>;

/// What a program gave when it was not put back between calls.
struct Turns {
  std::vector<Tensors> results;
  /// The attributes that the calls changed, other than the state.
  std::vector<std::string> changed;
};

/// The program that was exported. Runs leave no trace, and throw Error if the program fails.
class Source {
 public:
  virtual ~Source() = default;
  virtual Tensors run(const Tensors& inputs) = 0;
  /// With noise of the size of rounding errors on the inputs and on inner results.
  virtual Tensors run_with_noise(const Tensors& inputs, int seed) = 0;
  /// A type in which the program computes results that it returns in a finer one.
  virtual DType computes_in() { return DType::Float64; }
  /// The last inputs and the last outputs, this many of each, are the state and its next value.
  virtual size_t state_count() { return 0; }
  /// Starts from the state in `inputs`. No results if calls leave nothing behind.
  virtual Turns run_in_turn(const Tensors& /*inputs*/, size_t /*calls*/) { return {}; }
};

/// What runs ONNX files. Failures are thrown as Error, in the runtime's own words.
class Runtime {
 public:
  virtual ~Runtime() = default;
  /// "onnxruntime 1.32.0"
  virtual std::string name() = 0;
  virtual void load(const std::filesystem::path& file) = 0;
  virtual Tensors run(const std::vector<NamedTensor>& inputs) = 0;

  /// Another runtime, such as "openvino". Null unless it is installed and can run files here.
  virtual std::unique_ptr<Runtime> other(const std::string& /*name*/) { return nullptr; }

  /// Loads it without the runtime's own optimizations.
  virtual void load_as_written(const std::filesystem::path& file) { load(file); }
  /// The tensors in each output: a sequence has any number, and a map its keys and its values.
  virtual std::vector<Tensors> run_nested(const std::vector<NamedTensor>& inputs) {
    return mapped(run(inputs), [](const Tensor& output) { return Tensors{output}; });
  }
};

}  // namespace onnxport
