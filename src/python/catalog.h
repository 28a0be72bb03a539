#pragma once

#include <nanobind/nanobind.h>

namespace onnxport::python {

void bind_catalog(nanobind::module_& module);

}  // namespace onnxport::python
