// What `onnxport.compat.export` needs beyond an ordinary export.
#pragma once

#include <nanobind/nanobind.h>

namespace onnxport::python {

void bind_compat(nanobind::module_& module);

}  // namespace onnxport::python
