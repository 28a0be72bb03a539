// Saving and restoring the Python containers that some objects reach.
#pragma once

#include <nanobind/nanobind.h>

namespace onnxport::python {

/// Adds the class Snapshot.
void bind_snapshot(nanobind::module_& module);

}  // namespace onnxport::python
