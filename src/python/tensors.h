// Tensors between Python and C++.
#pragma once

#include <nanobind/nanobind.h>

#include "ir/tensor.h"

namespace onnxport::python {

/// A view of a torch tensor or NumPy array, which it keeps alive; a copy of one on a GPU. Throws
/// Error for an element type that ONNX lacks.
Tensor borrow_tensor(nanobind::handle tensor);

bool share_memory(nanobind::handle a, nanobind::handle b);

Ints shape_of(nanobind::handle tensor);

/// The DType of a `torch.dtype`; throws Error if there is none.
DType dtype_from(nanobind::handle dtype);

}  // namespace onnxport::python
