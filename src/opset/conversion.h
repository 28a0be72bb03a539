// Moving one node to another opset.
#pragma once

#include "opset/rewrite.h"

namespace onnxport::opset {

/// The nodes that compute the same in `target`: the node itself, edited, or new ones that take over
/// its outputs. Its bodies are left alone. If there are none it throws, and the node is as it was.
std::vector<Node*> convert(Context& context, Node& node, int target);

/// Whether `convert` would succeed. The node stays as it is.
bool has_form(Context& context, Node& node, int target);

/// Whether the node has a form in `target` that needs no other node. It stays as it is.
bool is_native(Context& context, Node& node, int target);

/// Edits the node to its form in `target`, if that and the way back both need no other node.
void convert_if_free(Context& context, Node& node, int target);

}  // namespace onnxport::opset
