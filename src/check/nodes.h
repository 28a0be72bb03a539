// What the checks of shapes share. Private to this layer.
#pragma once

#include "ops/rules.h"

namespace onnxport::check {

/// Runs the node's shape rule, where all that it demands is what ONNX demands. Throws ShapeFault if
/// the node cannot run, and returns false if the rule does not apply.
bool apply_strict_rule(const Node& node);

/// "float32[B, ?, 8]", by the labels that the file gives.
std::string type_of(const Value& value);
/// "`x`: float32[2, 3], `sizes`: int64[1] = [5]"
std::string operands_of(const Node& node);

}  // namespace onnxport::check
