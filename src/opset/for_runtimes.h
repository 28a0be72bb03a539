// Formulas that only a runtime's limits call for.
#pragma once

#include "opset/rules.h"

namespace onnxport::opset {

/// Such a formula sees the node in its newest form, which a mere change of opset does not promise.
template <Rule formula>
Vals for_runtimes(Rewrite& n) {
  return n.has_limits() ? formula(n) : Vals{};
}

}  // namespace onnxport::opset
