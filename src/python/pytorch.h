// PyTorch's part in converting the files that it saved.
#pragma once

#include "driver/pytorch.h"

namespace onnxport::python {

/// PyTorch is imported only once a file needs it.
PyTorch& installed_pytorch();

}  // namespace onnxport::python
