// The sizes of a saved program's inputs, in the names and ranges that the user asks for.
#pragma once

#include "saved/program.h"
#include "trace/signature.h"

namespace onnxport::saved {

struct Sizes {
  /// The inputs that are tensors, as the file takes them.
  std::vector<Port> inputs;
  Ranges ranges;
  /// What PyTorch assumed when it made the program.
  std::vector<Cond> conditions;
  /// Sizes that meet the conditions, near those of PyTorch's example.
  Point example;
  /// Whether they are the very same, so that the hints of all tensors apply.
  bool is_at_hints = true;
  std::vector<std::string> notes;
};

/// `shapes` may rename, fix or constrain sizes, and `ranges` narrow them. Asking for more than the
/// program covers is a usage error.
Sizes fit_sizes(const Program& program, const std::map<std::string, std::string>& shapes,
                const Ranges& ranges);

}  // namespace onnxport::saved
