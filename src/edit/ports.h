// Choosing and naming a model's inputs and outputs. Every unknown name is a usage error.
#pragma once

#include "edit/edits.h"
#include "ir/graph.h"

namespace onnxport::edit {

/// Applies `inputs`, `outputs` and `dropped`. The values must have their inferred types. After a
/// cut, the source's inputs stay only if something reads them.
void cut(Model& model, const Edits& edits);

void rename_ports(Graph& graph, const std::map<std::string, std::string>& names);

}  // namespace onnxport::edit
