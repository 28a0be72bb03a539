#pragma once

#include <nanobind/nanobind.h>

namespace onnxport::python {

void bind_terminal(nanobind::module_& module);

}  // namespace onnxport::python
