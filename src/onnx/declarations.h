// What a file says about the type of a value.
#pragma once

#include "ir/graph.h"

namespace onnxport {

/// From a serialised ValueInfoProto. A negative size is read as an unknown one.
OutputPort read_declaration(std::string_view message);
std::string declaration_message(const std::string& name, const Declaration& declaration);

/// What is written for `value`: its fixed sizes, else what was declared, else the expressions that
/// have at most `longest_label` characters.
Declaration declaration_of(const Value& value, size_t longest_label = SIZE_MAX);

/// The type that a runtime enforces for an input of the model.
TensorType enforced_type(const Declaration& declaration, Model& model);

/// For reports: each open axis is a symbol named after its label, or "?".
TensorType shown_type(const Declaration& declaration);

}  // namespace onnxport
