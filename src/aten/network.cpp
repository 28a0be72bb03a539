#include "aten/network.h"

namespace onnxport {

Dims per_axis(const Dims& given, int64_t count) {
  if (given.size() == 1) return Dims(count, given[0]);
  if (std::ssize(given) != count)
    throw Error("bad-lowering", "{} does not fit {} axes", to_string(given), count);
  return given;
}

Val places_along(Dim count, Dim size) {
  if (size.is_constant() || !count.is_constant()) return arange(count);
  const Vals bounds = mapped(Dims{0, count, 1}, [](Dim n) { return scalar(n, DType::Int64); });
  return Builder::current().typed_node("Range", bounds, {}, {{DType::Int64, {count}}})->outputs[0];
}

}  // namespace onnxport
