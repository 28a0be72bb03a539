// From what a recorder collected to a plain ONNX graph.
#pragma once

#include "trace/recorder.h"

namespace onnxport {

/// Fills the recorder's capture. A name that is taken gets a suffix.
void finish_capture(Recorder& recorder, const std::vector<std::pair<std::string, Val>>& outputs);

}  // namespace onnxport
