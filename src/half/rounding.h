// Making a runtime round as hardware with float16 does.
#pragma once

#include "ir/graph.h"

namespace onnxport::half {

/// Each node that gives float16 then computes in float32 and rounds its results once. Left to
/// itself, ONNX Runtime on a CPU may skip that rounding between nodes, and so hide an overflow.
void spell_out_rounding(Model& model);

}  // namespace onnxport::half
