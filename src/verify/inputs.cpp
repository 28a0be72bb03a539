#include "verify/inputs.h"

#include <cmath>

namespace onnxport {
namespace {

/// How far each float moves towards a random point of the example's range.
constexpr double kNoiseShare = 0.25;

size_t count_of(const Ints& shape) {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

template <typename Draw>
Tensor drawn(DType dtype, const Ints& shape, Draw draw) {
  std::vector<decltype(draw())> elements(count_of(shape));
  std::ranges::generate(elements, draw);
  return Tensor::of(dtype, shape, elements);
}

template <typename T>
std::vector<T> tile(const std::vector<T>& elements, const Ints& from, const Ints& to) {
  std::vector<T> out(count_of(to));
  if (elements.empty()) return out;
  const Ints from_strides = contiguous_strides(from), to_strides = contiguous_strides(to);
  for (int64_t i = 0; i < std::ssize(out); ++i) {
    int64_t source = 0;
    for (size_t axis = 0; axis < to.size(); ++axis)
      source += i / to_strides[axis] % to[axis] % from[axis] * from_strides[axis];
    out[i] = elements[source];
  }
  return out;
}

Tensor varied_floats(const Tensor& example, const Ints& shape, Random& random) {
  const std::vector<double> given = example.numbers();
  double low = HUGE_VAL, high = -HUGE_VAL;
  for (const double number : given) {
    if (!is_ordinary(number)) continue;
    low = std::min(low, number);
    high = std::max(high, number);
  }
  std::normal_distribution<double> normal;
  std::vector<double> numbers = tile(given, example.shape(), shape);
  for (double& number : numbers) {
    if (!is_ordinary(number)) continue;
    number = low < high
                 ? std::lerp(number, std::uniform_real_distribution(low, high)(random), kNoiseShare)
                 : normal(random);
  }
  return Tensor::of(example.dtype(), shape, numbers);
}

}  // namespace

bool is_ordinary(double number) { return std::abs(number) < 1e30; }

Tensor random_tensor(DType dtype, const Ints& shape, Random& random) {
  std::normal_distribution<double> normal;
  if (is_float(dtype)) return drawn(dtype, shape, [&] { return normal(random); });
  return drawn(dtype, shape, [&] { return static_cast<int64_t>(random() % 2); });
}

Tensor zeros(DType dtype, const Ints& shape) {
  return Tensor::of(dtype, shape, Ints(count_of(shape)));
}

Tensor tiled(const Tensor& example, const Ints& shape) {
  const DType dtype = example.dtype();
  return is_float(dtype)
             ? Tensor::of(dtype, shape, tile(example.numbers(), example.shape(), shape))
             : Tensor::of(dtype, shape, tile(example.integers(), example.shape(), shape));
}

Tensor varied(const Tensor& example, const Ints& shape, Random& random) {
  if (is_float(example.dtype())) return varied_floats(example, shape, random);
  const Ints given = example.integers();
  if (std::ranges::adjacent_find(given, std::not_equal_to()) == given.end())
    return random_tensor(example.dtype(), shape, random);
  return drawn(example.dtype(), shape, [&] { return given[random() % given.size()]; });
}

}  // namespace onnxport
