#include <cmath>
#include <random>

#include "helpers.h"

namespace onnxport {
namespace {

using testing::ElementsAre;

std::string streamed(const Tensor& tensor) {
  std::string bytes;
  tensor.stream([&](std::string_view piece) { bytes += piece; });
  return bytes;
}

/// Element by element, straight from the strides.
std::string bytes_by_index(const Tensor& tensor) {
  const Ints steps = contiguous_strides(tensor.shape());
  const size_t width = size_of(tensor.dtype());
  std::string bytes;
  for (int64_t i = 0, count = tensor.numel(); i < count; ++i) {
    int64_t offset = 0;
    for (size_t axis = 0; axis < steps.size(); ++axis)
      offset += i / steps[axis] % tensor.shape()[axis] * tensor.strides()[axis];
    bytes.append(reinterpret_cast<const char*>(tensor.data()) + offset * width, width);
  }
  return bytes;
}

TEST(Tensor, AnyViewReadsInRowMajorOrder) {
  std::mt19937 random(1);
  for (const DType dtype : {DType::UInt8, DType::Int16, DType::Float32, DType::Int64}) {
    const Tensor storage = counting({1000}, dtype);
    for (int i = 0; i < 200; ++i) {
      Ints shape, strides;
      for (size_t rank = random() % 5; rank > 0; --rank) {
        shape.push_back(random() % 6);
        strides.push_back(random() % 2 == 0 ? random() % 3 : random() % 40);
      }
      const Tensor view(dtype, shape, strides, storage.data(), nullptr);
      ASSERT_EQ(streamed(view), bytes_by_index(view));
      ASSERT_EQ(streamed(view.copy()), bytes_by_index(view));
    }
  }
}

TEST(Tensor, LargeTransposedViewsStreamInPieces) {
  for (const Ints& shape : {Ints{700, 501}, Ints{300001, 2}}) {
    const Tensor view = counting(shape).permuted({1, 0});
    EXPECT_TRUE(streamed(view) == bytes_by_index(view));
  }
}

TEST(Tensor, ShortFloatsRoundToNearestEven) {
  EXPECT_THAT(
      vector_of({0, -1.5, 2049, 2051, 65519, 65520, 0x1p-24, 0x1p-25}, DType::Float16).numbers(),
      ElementsAre(0, -1.5, 2048, 2052, 65504, HUGE_VAL, 0x1p-24, 0));
  EXPECT_THAT(vector_of({257, 259, -HUGE_VAL}, DType::BFloat16).numbers(),
              ElementsAre(256, 260, -HUGE_VAL));
  EXPECT_TRUE(std::isnan(vector_of({NAN}, DType::Float16).numbers()[0]));
}

TEST(Tensor, IntegersStayExactAndFloatsTruncate) {
  const Ints large = {INT64_MAX, INT64_MIN + 1};
  EXPECT_EQ(Tensor::of(DType::Int64, {2}, large).integers(), large);
  EXPECT_THAT(vector_of({-1.9, 1.9}, DType::Int32).integers(), ElementsAre(-1, 1));
  EXPECT_THAT(vector_of({0, 0.5}, DType::Bool).integers(), ElementsAre(0, 1));
}

}  // namespace
}  // namespace onnxport
