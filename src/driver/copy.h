// Writing an ONNX file again with the same graph, in another place or another layout.
#pragma once

#include "onnx/writer.h"

namespace onnxport {

struct CopyOptions {
  bool external_data = false;
  /// Whether each initializer is also an input, which a caller may then override.
  bool weights_as_inputs = false;
};

/// If anything throws, the destination is as it was.
Written copy_model(const std::filesystem::path& source, const std::filesystem::path& destination,
                   const CopyOptions& options, const Interrupt& interrupt);

}  // namespace onnxport
