// Recording a PyTorch model.
#pragma once

#include <nanobind/nanobind.h>

#include "trace/capture.h"
#include "trace/signature.h"

namespace onnxport::python {

/// `call` takes a list of torch tensors like `example`, one for each input of the signature, runs
/// `model` on them and returns a list of (name, tensor). It may be called many times. Afterwards,
/// also after an error, the model and the example are as they were.
Capture capture(nanobind::handle model, nanobind::handle call, nanobind::handle example,
                const Signature& signature);

/// Adds the classes that the package's PyTorch hooks use.
void bind_capture(nanobind::module_& module);

}  // namespace onnxport::python
