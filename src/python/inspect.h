// `inspect` and its reports, as Python sees them.
#pragma once

#include <nanobind/nanobind.h>

namespace onnxport::python {

void bind_inspect(nanobind::module_& module);

}  // namespace onnxport::python
