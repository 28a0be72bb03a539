// `reduce` from end to end: find a failure, shrink the file around it, write it with its inputs.
#pragma once

#include "verify/files.h"

namespace onnxport {

struct ReduceOptions {
  std::filesystem::path source, destination;
  TrialOptions trials;
  /// The runtime to fail on; ONNX Runtime if there is neither this nor a command.
  std::optional<std::string> target;
  /// A program and its arguments, in which `{file}` and `{inputs}` stand for paths.
  std::vector<std::string> command;
  /// What the message of the failure must contain. Otherwise it must keep its words.
  std::optional<std::string> match;
  /// In seconds: for one run of the command, and for all the shrinking.
  double timeout = 60, time_limit = 600;
};

struct Reduction {
  struct Extent {
    std::filesystem::path path;
    size_t bytes = 0, nodes = 0;
  };

  Extent source, result;
  std::filesystem::path inputs_path;
  /// The runtime with its version, or the command's program.
  std::string failing;
  /// "load", "run", "differs" or "command".
  std::string kind;
  /// How the small file fails.
  std::string message;
  /// The sizes at which the source failed.
  std::map<std::string, int64_t> sizes;
  std::vector<Port> inputs;
  std::map<std::string, size_t> operators;
  /// How many files were tried, and whether the time was enough for all that were worth trying.
  size_t attempts = 0;
  bool finished = true;
  std::vector<std::string> notes;
};

/// `standard` is ONNX Runtime. The source is never changed, nor shown to the command.
Reduction reduce_model(const ReduceOptions& options, Runtime& standard, const Interrupt& interrupt);

std::string to_text(const Reduction& reduction);
std::string to_json(const Reduction& reduction);

}  // namespace onnxport
