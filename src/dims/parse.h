// Shapes and ranges as users type them.
#pragma once

#include "dims/point.h"

namespace onnxport {

/// "B,3,32*H,32*W" or "1x3x224x224", with optional spaces and brackets. Empty is a scalar.
/// An axis is built from names, whole numbers, `+`, `-`, `*`, `//`, `%` and parentheses.
Dims parse_shape(std::string_view text);

/// "2:32", "2..32", "2-32", "2,32", "2:" or "7".
Range parse_range(std::string_view text);

}  // namespace onnxport
