// Takes the place of onnxruntime.cpp where ONNX Runtime is not found.
#include "native/host.h"

namespace onnxport {

std::unique_ptr<Runtime> make_runtime() { return nullptr; }

}  // namespace onnxport
