// Export from end to end: capture, finish, write, verify, commit.
#pragma once

#include "driver/report.h"
#include "onnx/writer.h"

namespace onnxport {

constexpr const char* kDefaultTarget = "onnxruntime";

struct ExportOptions {
  std::filesystem::path destination;
  std::map<std::string, std::string> shapes;
  Ranges ranges;
  std::string target = kDefaultTarget;
  std::optional<int64_t> opset;
  bool verify = true;
  size_t largest_single_file = kLargestSingleFile;
  /// As typed: "fp32" or "fp16".
  std::string precision = "fp32";
  /// Whether inputs and outputs take the lower precision too.
  bool half_ports = false;
  /// Whether to find the axes that can vary, in place of `shapes`.
  bool auto_shapes = false;
  /// Other names for the first inputs and outputs of an export.
  std::vector<std::string> input_names, output_names;
};

/// A model together with the inputs that it is exported on.
class Exportable : public Source {
 public:
  virtual std::vector<std::string> parameters() = 0;
  /// The example to capture, then any others.
  virtual std::vector<std::vector<NamedTensor>> examples() = 0;
  virtual Capture capture(const Signature& signature) = 0;
};

/// If anything throws, the destination is as it was.
Report export_model(Exportable& model, Runtime& runtime, const ExportOptions& options,
                    const Interrupt& interrupt);

}  // namespace onnxport
