// Running and recording one PyTorch operator.
#pragma once

#include "python/session.h"

namespace onnxport::python {

/// What `__torch_dispatch__` returns.
nanobind::object dispatch(Session& session, nanobind::handle op, const nanobind::tuple& args,
                          const nanobind::dict& kwargs);

/// Calls one of PyTorch's C functions, which in turn dispatches operators.
nanobind::object call_native(Session& session, nanobind::handle function,
                             const nanobind::tuple& args, const nanobind::dict& kwargs);

/// Whether a size or an input has a part in `object`, or in the items of a container.
bool is_traced(Session& session, nanobind::handle object);

/// `object` with plain numbers for sizes, and with tensors of the present sizes.
nanobind::object concrete(Session& session, nanobind::handle object);

/// Another Python object for the same memory.
nanobind::object alias_of(nanobind::handle tensor);

Error value_dependent();

}  // namespace onnxport::python
