#include "verify/sketch.h"

#include <set>

#include "verify/inputs.h"

namespace onnxport {
namespace {

constexpr size_t kDistinctiveCount = 6;
/// Masks in float16 use it for infinity.
constexpr double kLargestFloat16 = 65504;
/// What adding the same doubles in another order may change.
constexpr double kSummingError = 1e-10;

uint64_t scrambled(uint64_t number) {
  number = (number + 1) * 0x9e3779b97f4a7c15;
  return (number ^ number >> 32) * 0xd6e8feb86659fd93;
}

}  // namespace

Sketch::Sketch(const Tensor& tensor)
    : dtype_(tensor.dtype()), shape_(tensor.shape()), count_(tensor.numel()) {
  if (!is_plain(dtype_)) marks_ = tensor.hash();
  if (!is_plain(dtype_) || count_ == 0) return;
  std::set<double> values;
  uint64_t position = 0;
  tensor.stream([&](std::string_view piece) {
    const auto count = static_cast<int64_t>(piece.size() / size_of(dtype_));
    for (const double number : Tensor::of_bytes(dtype_, {count}, piece, nullptr).numbers()) {
      add(number, position++);
      if (values.size() < kDistinctiveCount && std::isfinite(number)) values.insert(number);
    }
  });
  is_distinctive_ = is_float(dtype_) && values.size() == kDistinctiveCount;
}

void Sketch::add(double number, uint64_t position) {
  const uint64_t hash = scrambled(position);
  if (!is_ordinary(number) || (dtype_ == DType::Float16 && std::abs(number) >= kLargestFloat16)) {
    marks_ += scrambled(hash + (std::isnan(number) ? 0 : number > 0 ? 1 : 2));
    return;
  }
  const size_t bucket = count_ <= static_cast<int64_t>(kBuckets) ? position : hash >> 57;
  buckets_[bucket % kBuckets] += number * (static_cast<double>(hash >> 63) * 2 - 1);
  sum_ += number;
  squares_ += number * number;
}

double Sketch::distance(const Sketch& other, double limit) const {
  if (marks_ != other.marks_ || shape_ != other.shape_) return HUGE_VAL;
  const double scale = std::max(squares_, other.squares_);
  if (scale == 0) return 0;
  double gap = 0;
  for (size_t i = 0; i < kBuckets; ++i) {
    const double step = buckets_[i] - other.buckets_[i];
    gap += step * step;
    if (gap > limit * limit * scale) return HUGE_VAL;
  }
  return std::sqrt(gap / scale);
}

bool Sketch::has_elements_of(const Sketch& other) const {
  return count_ == other.count_ &&
         std::abs(squares_ - other.squares_) <= kSummingError * squares_ &&
         std::abs(sum_ - other.sum_) <= kSummingError * std::sqrt(squares_ * count_);
}

}  // namespace onnxport
