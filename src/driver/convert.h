// Convert from end to end: read, raise, simplify, lower, write, verify, commit.
#pragma once

#include "driver/export.h"
#include "edit/edits.h"
#include "passes/simplify.h"
#include "verify/files.h"

namespace onnxport {

class PyTorch;

/// In `shapes`, a number fixes an axis and a name labels it; one that is fixed at another size is
/// freed first. `ranges` only steer verification. For a saved program, both mean what they do in an
/// export.
struct ConvertOptions : ExportOptions {
  std::filesystem::path source;
  /// Otherwise, an initializer that is also listed as an input becomes a constant.
  bool keep_weight_inputs = false;
  std::vector<Feed> examples;
  Edits edits;
  /// Shapes to verify at, which the result does not declare.
  std::map<std::string, std::string> trial_shapes;
  /// Whether it is an error if nothing can be run.
  bool must_verify = false;
  /// The conversion sets `opset`, `exact`, `evaluate` and `interrupt`.
  SimplifyOptions rewriting;
  /// The sizes at which to run a TorchScript file, each as typed: "H=7".
  std::vector<std::string> example_sizes;
  /// Null in a process without Python.
  PyTorch* pytorch = nullptr;
};

/// `runtime` verifies, and folds the constants that C++ cannot; it may be null. If anything throws,
/// the destination is as it was.
Report convert_model(const ConvertOptions& options, Runtime* runtime, const Interrupt& interrupt);

}  // namespace onnxport
