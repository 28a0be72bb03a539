// Finding everything that is wrong with an ONNX file, without running it.
#pragma once

#include "onnx/writer.h"

namespace onnxport {

/// The shape of each of some inputs.
using InputShapes = std::vector<std::pair<std::string, Ints>>;

struct Problem {
  Diagnostic diagnostic;
  /// The node's name, or else that of its first result. Both are empty if no node is at fault.
  std::string node;
  std::string op;
  /// A warning is about something that may be intended.
  bool is_warning = false;
  /// For what a target objects to: whether it loads and then computes other values, and whether
  /// `convert` mends it.
  bool is_silent = false;
  std::optional<bool> is_mendable;
  /// For a frozen size: shapes at which the file fails, of the inputs that have an open axis.
  InputShapes fails_at;
};

struct CheckReport {
  std::filesystem::path path;
  size_t nodes = 0;
  /// Those of the whole model, then those of the nodes in their order, then frozen sizes.
  std::vector<Problem> problems;
  /// What could not be checked.
  std::vector<std::string> notes;
  /// The profile that the file was held against, if any.
  std::string target;

  bool ok() const { return std::ranges::all_of(problems, &Problem::is_warning); }
};

/// Throws Error only if the file cannot be read as a model at all.
CheckReport check_model(const std::filesystem::path& path, const Interrupt& interrupt);

std::string to_text(const Problem& problem);
std::string to_text(const CheckReport& report);

}  // namespace onnxport
