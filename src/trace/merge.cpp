#include "trace/merge.h"

#include "ops/ops.h"

namespace onnxport {

Dims Merge::neutral(const Dims& shape) {
  return mapped(shape,
                [&](Dim size) { return is_older(size) ? facts().simplify(max(size, 0)) : Dim(0); });
}

}  // namespace onnxport
