// Convert for the files that PyTorch saves.
#pragma once

#include "driver/convert.h"

namespace onnxport {

/// Empty if the source is not one of PyTorch's files.
std::optional<Report> convert_saved(const ConvertOptions& options, Runtime* runtime,
                                    const Interrupt& interrupt);

}  // namespace onnxport
