// Calls of PyTorch's C functions, whose argument parser turns sizes and tensors into numbers.
#pragma once

#include "python/session.h"

namespace onnxport::python {

/// The function in turn dispatches operators.
nanobind::object call_native(Session& session, nanobind::handle function,
                             const nanobind::tuple& args, const nanobind::dict& kwargs);

/// For a tensor whose value is asked for during `call`. If it is an argument, the call will be
/// made again with a symbolic number in its place.
bool note_parsed_tensor(NativeCall& call, nanobind::handle tensor);
/// Ends such a call before it has an effect.
void stop_if_misparsed(NativeCall& call);

}  // namespace onnxport::python
