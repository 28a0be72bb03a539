// Whether a node could run on one entry of its first axis at a time, as some runtimes run it.
#pragma once

#include "ir/graph.h"

namespace onnxport::opset {

/// The operators with several inputs that broadcast, and those with one that maps each element.
const std::vector<std::string_view>& elementwise_operators();

/// Whether the node only gives its input another shape.
bool only_reshapes(const Node& node);

/// False if the first axes of the node's data and results are one batch, which it leaves alone.
/// Stored tensors have no batch, so theirs must be missing or of size 1. `is_stored` tells them.
bool mixes_first_axis(const Node& node, bool (*is_stored)(const Value&));

}  // namespace onnxport::opset
