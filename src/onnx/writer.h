// Writing a model as an ONNX file.
#pragma once

#include "ir/graph.h"
#include "support/staging.h"

namespace onnxport {

/// Called during long work. It throws to stop that work.
using Interrupt = std::function<void()>;

/// A protobuf message holds less than 2 GB; its parser needs a few bytes of slack below that.
constexpr size_t kLargestSingleFile = INT32_MAX - 1024;

struct Written {
  size_t bytes = 0;  // of both files
  bool has_data_file = false;
};

/// Writes `staging.model()`; if that would exceed `limit` bytes, the weights go to
/// `staging.data()`. Every value must have a name of its own. The same model always gives the same
/// bytes.
Written write_model(const Model& model, const Staging& staging, const Interrupt& interrupt,
                    size_t limit = kLargestSingleFile);

}  // namespace onnxport
