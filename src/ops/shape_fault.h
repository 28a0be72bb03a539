// Telling a node that cannot run from one that its shape rule does not understand.
#pragma once

#include "support/diagnostic.h"

namespace onnxport {

/// ONNX does not allow these shapes. Any other error from a rule may be a limit of the rule.
class ShapeFault : public Error {
 public:
  explicit ShapeFault(std::string_view what) : Error("bad-lowering", "{}", what) {}
};

inline void expect_fit(bool holds, std::string_view what) {
  if (!holds) throw ShapeFault(what);
}

}  // namespace onnxport
