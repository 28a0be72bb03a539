#include "verify/wording.h"

namespace onnxport {

bool same_type(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape();
}

std::string type_text(const Tensor& tensor) {
  return TensorType{tensor.dtype(), {tensor.shape().begin(), tensor.shape().end()}}.str();
}

std::string occasion(const Trial& trial) {
  return trial.sizes.sizes().empty() ? fmt::format("({})", trial.purpose)
                                     : fmt::format("at {} ({})", trial.sizes.str(), trial.purpose);
}

std::string extent_text(const Comparison& result, const Tensor& got) {
  return fmt::format("{} of {} elements differ, with an error of {:.2g}", result.wrong, got.numel(),
                     result.error);
}

std::string worst_text(const Comparison& result, const Tensor& got, std::string_view reference) {
  Dims position;
  for (size_t axis = 0; const int64_t stride : contiguous_strides(got.shape()))
    position.emplace_back(result.worst / stride % got.shape()[axis++]);
  return fmt::format("at {} the file gives {:.7g}, {} {:.7g}", to_string(position), result.got,
                     reference, result.expected);
}

}  // namespace onnxport
