// The elements of tensors, as Python reads them.
#pragma once

#include "python/session.h"

namespace onnxport::python {

/// The one element of `tensor`. It is a reading unless sizes alone give it.
Expr item_of(Session& session, nanobind::handle tensor);

}  // namespace onnxport::python
