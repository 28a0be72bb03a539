// The steps of a check. Private to this layer.
#pragma once

#include "onnx/reader.h"

namespace onnxport::check {

/// The IR version, the opsets, and the names and declarations that graphs must have.
void check_declarations(Model& model, Findings& found);
/// The operator, its attributes, and how many inputs and results it has. It needs no types.
void check_form(const Node& node, const Model& model, bool in_function, Findings& found);
/// Infers every type, with the shape rules. The nodes that `found` has are left out.
void check_shapes(Model& model, const Interrupt& interrupt, Findings& found);
/// The operator's demands on element types, once those are inferred.
void check_types(const Node& node, Findings& found);

}  // namespace onnxport::check
