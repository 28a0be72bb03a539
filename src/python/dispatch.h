// Running and recording one PyTorch operator.
#pragma once

#include "python/session.h"

namespace onnxport::python {

/// What `__torch_dispatch__` returns.
nanobind::object dispatch(Session& session, nanobind::handle op, const nanobind::tuple& args,
                          const nanobind::dict& kwargs);

/// Another Python object for the same memory.
nanobind::object alias_of(nanobind::handle tensor);

}  // namespace onnxport::python
