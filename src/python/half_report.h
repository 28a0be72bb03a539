#pragma once

#include <nanobind/nanobind.h>

namespace onnxport::python {

void bind_half_report(nanobind::module_& module);

}  // namespace onnxport::python
