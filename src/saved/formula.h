// The two notations in which a saved program speaks of sizes. Neither is ever executed.
#pragma once

#include "dims/expr.h"

namespace onnxport::saved {

struct Vocabulary {
  /// For `Symbol('s7', integer=True)`.
  std::function<Dim(const std::string& name)> symbol;
  /// For `L['past'][0].size()[2]`, in which the path is "past.0".
  std::function<Dim(const std::string& path, int64_t axis)> size;
};

/// `text` is SymPy's `srepr` of a size, or a guard in Python.
Expr parse_formula(std::string_view text, const Vocabulary& vocabulary);

}  // namespace onnxport::saved
