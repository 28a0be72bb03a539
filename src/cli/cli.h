// The command line.
#pragma once

#include "driver/convert.h"

namespace onnxport {

/// What the process around the commands does for them. Failures are thrown as Error, and Ctrl-C as
/// Interrupted.
class Host {
 public:
  virtual ~Host() = default;
  /// Calls the factory and loads the weights. Returns whether the factory gave an example.
  virtual bool build_model(const std::string& factory,
                           const std::optional<std::filesystem::path>& weights) = 0;
  /// Those of the built model's `forward`.
  virtual std::vector<std::string> parameters() = 0;
  /// `keywords` is the example if the factory gave none.
  virtual Report export_model(const std::vector<NamedTensor>& keywords,
                              const ExportOptions& options) = 0;

  /// Null if nothing can run ONNX files.
  virtual Runtime* runtime() = 0;
  /// Null in a process without Python.
  virtual PyTorch* pytorch() { return nullptr; }
  /// Throws if the user has asked to stop.
  virtual void interrupt() = 0;
  /// The arrays of a .npz file, or the one of a .npy file under an empty name.
  virtual Feed load_arrays(const std::filesystem::path& path) = 0;
};

struct Interrupted : std::exception {};

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

/// `arguments` leaves out the program's name.
Outcome run_command(const std::vector<std::string>& arguments, Host& host);
/// What `run_command` gives when Interrupted is thrown.
Outcome interrupted(const std::vector<std::string>& arguments);

}  // namespace onnxport
