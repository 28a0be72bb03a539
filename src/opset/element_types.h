// The element types that a version of an operator takes.
#pragma once

#include "ops/schema.h"
#include "opset/rewrite.h"

namespace onnxport::opset {

/// Refuses if `schema` does not allow a type that the node is known to have.
void check_element_types(const Node& node, const OpSchema& schema);

/// The node's results, computed in a wider type that `target` allows and that changes no value.
/// Empty if there is no such type, or no need for one.
Vals in_wider_type(Rewrite& n, const OpSchema& target);

}  // namespace onnxport::opset
