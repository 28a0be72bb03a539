// Regions and loops, as the rewritten functions drive them.
#pragma once

#include "python/session.h"

namespace onnxport::python {

void bind_merging(nanobind::class_<Session>& session);

}  // namespace onnxport::python
