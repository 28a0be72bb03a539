// onnxport as a C++ library. This is the one header that is installed.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace onnxport::api {

/// Why onnxport refused or failed. `what` gives the text that the command line prints.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
  std::string code;  // such as "verification-failed"
  int status = 1;    // the command line's exit status
};

struct Report {
  size_t nodes = 0;
  size_t bytes = 0;
  int opset = 0;
  /// Whether outputs were compared. If not, `text` says why.
  bool verified = false;
  std::string text;
  std::string json;
};

/// The inputs that files are run on. The strings are those of `--input`, `--range` and `--example`.
struct Inputs {
  std::vector<std::string> shapes;    // "x:1,3,H,W"
  std::vector<std::string> ranges;    // "H=32:64"
  std::vector<std::string> examples;  // "inputs.npz" or "x:image.npy"
};

struct ConvertOptions {
  /// A number in a shape fixes that axis in the result.
  Inputs inputs;
  /// Write exactly this opset, or fail. If left out, the source's is kept.
  std::optional<int> opset;
  bool verify = true;
  bool keep_weight_inputs = false;
  /// "fp16" for half precision, where it is safe.
  std::string precision = "fp32";
  /// With "fp16", whether the inputs and outputs become float16 too.
  bool half_ports = false;
};

/// Simplifies `source` into `destination`. If it throws Error, the destination is as it was.
Report convert(const std::filesystem::path& source, const std::filesystem::path& destination,
               const ConvertOptions& options = {});

/// Throws Error unless `file` computes what `reference` does.
Report verify(const std::filesystem::path& reference, const std::filesystem::path& file,
              const Inputs& inputs = {});

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

/// Runs a command line, without the program's name. `should_stop` is polled during long work.
Outcome run(const std::vector<std::string>& arguments, std::function<bool()> should_stop = {});

}  // namespace onnxport::api
#pragma GCC visibility pop
