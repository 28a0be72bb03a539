// Nodes of the user's own domains.
#pragma once

#include <nanobind/nanobind.h>

#include "ir/graph.h"

namespace onnxport::python {

/// Gives each such node of a captured model its domain and version.
void assign_domains(Model& model);

void bind_custom_node(nanobind::module_& module);

}  // namespace onnxport::python
