// Shape rules of operators that make up their values, or whose sizes depend on values.
#include "ops/inference.h"

namespace onnxport {
namespace {

Types like_input_in_dtype(const Request& r) {
  const Val x = r.input(0);
  return {{static_cast<DType>(r.attribute("dtype", static_cast<int64_t>(x.dtype()))), x.shape()}};
}

Types non_zero(const Request& r) {
  expect(r.input(0).rank() > 0, "runtimes differ on a scalar");
  return {{DType::Int64, {r.input(0).rank(), open_size()}}};
}

Types compress(const Request& r) {
  TensorType type = r.input(0)->type;
  if (!r.attributes.contains("axis")) return {{type.dtype, {open_size()}}};
  type.shape[axis_of(r, 0)] = open_size();
  return {type};
}

Types suppress(const Request& /*r*/) { return {{DType::Int64, {open_size(), 3}}}; }

Types one_hot(const Request& r) {
  Dims shape = r.input(0).shape();
  const int64_t axis = wrap_axis(r.attribute<int64_t>("axis", -1), std::ssize(shape) + 1);
  const auto& depth = r.input(1)->elements;
  shape.insert(shape.begin() + axis, depth ? trunc(depth->at(0)) : open_size());
  return {{r.input(2).dtype(), shape}};
}

Types short_time_fourier(const Request& r) {
  return {{r.input(0).dtype(), {r.input(0).dim(0), open_size(), open_size(), 2}}};
}

}  // namespace

void add_generating_rules(ShapeRules& rules) {
  rules.add({"Bernoulli", "EyeLike", "RandomNormalLike", "RandomUniformLike"}, like_input_in_dtype);
  rules.add({"NonZero"}, non_zero);
  rules.add({"Compress"}, compress);
  rules.add({"NonMaxSuppression"}, suppress);
  rules.add({"OneHot"}, one_hot);
  rules.add({"STFT"}, short_time_fourier);
}

}  // namespace onnxport
