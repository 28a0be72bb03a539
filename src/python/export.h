// The entry points that the Python package calls.
#pragma once

#include <nanobind/nanobind.h>

#include "trace/signature.h"

namespace onnxport::python {

/// A copy as the package takes it: (bytearray or list of strings, dtype name, shape).
nanobind::tuple raw_tensor(const Tensor& tensor);
/// The same, in a dict by name.
nanobind::dict raw_tensors(const std::vector<NamedTensor>& tensors);

void bind_options(nanobind::module_& module);
void bind_report(nanobind::module_& module);
void bind_export(nanobind::module_& module);
void bind_files(nanobind::module_& module);
void bind_check(nanobind::module_& module);
void bind_command_line(nanobind::module_& module);

}  // namespace onnxport::python
