// NumPy's .npy and .npz files.
#pragma once

#include "trace/signature.h"

namespace onnxport {

/// The arrays of a .npz file, or the one of a .npy file under an empty name. They own their bytes.
/// Throws Error if the bytes are neither.
std::vector<NamedTensor> parse_arrays(std::string_view bytes);

}  // namespace onnxport
