// Writing a model as an ONNX file.
#pragma once

#include "ir/graph.h"
#include "onnx/limits.h"
#include "support/staging.h"

namespace onnxport {

/// Called during long work. It throws to stop that work.
using Interrupt = std::function<void()>;

struct Written {
  size_t bytes = 0;  // of both files
  bool has_data_file = false;
};

/// Writes `staging.model()`; if that would exceed `limit` bytes, the weights go to
/// `staging.data()`. The model must be as `make_writable` leaves it. The same model always gives
/// the same bytes.
Written write_model(const Model& model, const Staging& staging, const Interrupt& interrupt,
                    size_t limit = kLargestSingleFile);

}  // namespace onnxport
