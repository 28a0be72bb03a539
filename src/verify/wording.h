// How verification words what it found. Private to this layer.
#pragma once

#include "verify/compare.h"
#include "verify/plan.h"

namespace onnxport {

bool same_type(const Tensor& a, const Tensor& b);
/// "float32[2, 3]"
std::string type_text(const Tensor& tensor);
/// "at B=2 (odd sizes)"
std::string occasion(const Trial& trial);
/// "3 of 12 elements differ, with an error of 0.5"
std::string extent_text(const Comparison& result, const Tensor& got);
/// "at [0, 2] the file gives 1.5, the model 1"
std::string worst_text(const Comparison& result, const Tensor& got, std::string_view reference);

}  // namespace onnxport
