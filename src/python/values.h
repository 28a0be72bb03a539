// The elements of tensors, as Python reads them.
#pragma once

#include "python/session.h"

namespace onnxport::python {

/// The one element of `tensor`. It is a reading unless sizes alone give it.
Expr item_of(Session& session, nanobind::handle tensor);

/// Gives a reading that is new the value that the example has, or a harmless one away from it.
void observe_value(Session& session, Expr reading, Expr value);

}  // namespace onnxport::python
