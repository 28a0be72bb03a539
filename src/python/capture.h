// Recording a PyTorch model.
#pragma once

#include <nanobind/nanobind.h>

#include "trace/capture.h"
#include "trace/signature.h"

namespace onnxport::python {

/// `source` is an `onnxport._source.Source`, whose model may be called many times. Afterwards, also
/// after an error, the model and the example are as they were.
Capture capture(nanobind::handle source, const Signature& signature);

/// Adds the classes that the package's PyTorch hooks use.
void bind_capture(nanobind::module_& module);

}  // namespace onnxport::python
