// Writing inputs as NumPy's .npz file.
#pragma once

#include "verify/files.h"

namespace onnxport::reduce {

/// Whether NumPy has the type. Tensors of the others are saved as their bytes.
bool numpy_has(DType dtype);

/// Writes `staging.model()`. The same inputs always give the same bytes.
void write_npz(const Feed& feed, const Staging& staging);

}  // namespace onnxport::reduce
