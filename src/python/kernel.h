// Running PyTorch's kernel for a recorded operator, where the tensors may be stand-ins.
#pragma once

#include "python/schema.h"
#include "python/session.h"

namespace onnxport::python {

/// Calls `kernel` until it succeeds. Sizes found for the other side of a branch may break a
/// requirement that is met only now, and made-up values may be no legal indices. Away from the
/// example values mean nothing, so a large kernel is left out if its result's type is known.
nanobind::object run_at_legal_sizes(Session& session, nanobind::handle op, Call call,
                                    const std::vector<nanobind::object>& operands,
                                    const std::function<nanobind::object()>& kernel);

/// Compares the types of a lowering's values with those of PyTorch's results, from which sizes that
/// depend on values are taken. An empty value is not compared.
void check_results(Session& session, const Schema& schema, const Vals& values,
                   const std::vector<nanobind::object>& results);

}  // namespace onnxport::python
