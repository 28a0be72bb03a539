// The element types that an operator takes, and computing it in others.
#pragma once

#include "ops/schema.h"
#include "opset/rewrite.h"

namespace onnxport::opset {

/// Refuses if `schema` does not allow a type that the node is known to have.
void check_element_types(const Node& node, const OpSchema& schema);

struct TypeChange {
  DType from, to;
  /// Whether the results are at least as accurate as they would be in `from`.
  bool is_exact;
};
/// By the constraint of the node's schema that they apply to.
using TypeChanges = std::map<std::string_view, TypeChange>;
using TypeTest = std::function<bool(const OpSchema::Parameter&, DType)>;

/// The best types for the inputs whose own `target` does not allow or `is_usable` rejects. Empty if
/// there is no need for a change, or no type that would do.
TypeChanges choose_types(const Node& node, const OpSchema& target, const TypeTest& is_usable);
/// The same for the types that a runtime has no kernel for.
TypeChanges choose_types(const Node& node, const Limits& limits);
/// The node's results, computed with these changes and cast back.
Vals in_other_types(Rewrite& n, const TypeChanges& changes);

/// The node's results, computed in a wider type that `target` allows and that changes no value.
/// Empty if there is no such type, or no need for one.
Vals in_wider_type(Rewrite& n, const OpSchema& target);

}  // namespace onnxport::opset
