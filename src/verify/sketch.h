// A few numbers that stand for a tensor of any size, and tell how far it is from another.
#pragma once

#include <array>
#include <cmath>

#include "ir/tensor.h"

namespace onnxport {

class Sketch {
 public:
  explicit Sketch(const Tensor& tensor);

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  /// Whether it holds so many different floats that no other tensor is like it by chance. Sizes
  /// and masks do not.
  bool is_distinctive() const { return is_distinctive_; }

  /// An estimate of the norm of the difference, as a share of the larger norm. Infinite beyond
  /// `limit`, and if the two differ in shape or in where they are not finite.
  double distance(const Sketch& other, double limit = HUGE_VAL) const;
  /// Whether the two hold the same numbers, in any order and shape.
  bool has_elements_of(const Sketch& other) const;

 private:
  static constexpr size_t kBuckets = 64;

  void add(double number, uint64_t position);

  DType dtype_;
  Ints shape_;
  int64_t count_;
  /// Each element goes to one bucket with a random sign, which keeps distances on average.
  std::array<double, kBuckets> buckets_{};
  double sum_ = 0, squares_ = 0;
  /// A hash of what has no distance: NaN, infinities, and types that are not numbers.
  uint64_t marks_ = 0;
  bool is_distinctive_ = false;
};

}  // namespace onnxport
