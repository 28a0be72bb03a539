// `reduce` and its report, as Python sees them.
#pragma once

#include <nanobind/nanobind.h>

namespace onnxport::python {

void bind_reduce(nanobind::module_& module);

}  // namespace onnxport::python
