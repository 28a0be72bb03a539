// Tensors made from sizes and numbers, for the families that build on them.
#pragma once

#include "aten/common.h"

namespace onnxport {

Val linspace(DType dtype, const Operand& start, const Operand& end, Dim steps);

}  // namespace onnxport
