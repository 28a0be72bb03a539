// Where the nodes of a file come from, as far as its exporter recorded that.
#pragma once

#include "ir/graph.h"

namespace onnxport {

/// Sets `where` on each node of a model that was read: from onnxport's metadata, that of PyTorch's
/// default exporter, or the legacy exporter's names. `file` is never absolute, and `text` is empty.
void read_origins(Model& model);

}  // namespace onnxport
