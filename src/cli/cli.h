// The command line.
#pragma once

#include "driver/export.h"

namespace onnxport {

/// What only the Python process can do. Failures are thrown as Error, and Ctrl-C as Interrupted.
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
};

struct Interrupted : std::exception {};

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

/// `arguments` leaves out the program's name.
Outcome run_command(const std::vector<std::string>& arguments, Host& host);

}  // namespace onnxport
