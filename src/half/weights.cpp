#include "half/weights.h"

#include <cmath>

#include "half/kinds.h"

namespace onnxport::half {
namespace {

Weights::Entry converted(const Tensor& full) {
  const auto bytes = std::make_shared<std::string>();
  bytes->reserve(full.byte_size() / 2);
  double peak = 0, squares = 0, nonzero = 0;
  full.stream([&](std::string_view piece) {
    const Ints shape = {std::ssize(piece) / 4};
    const std::vector<double> numbers =
        Tensor::of_bytes(DType::Float32, shape, piece, nullptr).numbers();
    for (const double number : numbers) {
      if (!(std::abs(number) <= peak)) peak = std::isnan(number) ? HUGE_VAL : std::abs(number);
      squares += number * number;
      nonzero += number != 0 ? 1 : 0;
    }
    const Tensor half = Tensor::of(DType::Float16, shape, numbers);
    bytes->append(reinterpret_cast<const char*>(half.data()), half.byte_size());
  });
  const bool is_faint = nonzero > 0 && std::sqrt(squares / nonzero) < kSmallestNormalHalf;
  return {Tensor::of_bytes(DType::Float16, full.shape(), *bytes, bytes), peak,
          peak <= kLargestHalf && !is_faint};
}

}  // namespace

const Weights::Entry& Weights::operator[](const Value* constant) {
  if (!entries_.contains(constant->id))
    entries_.emplace(constant->id, converted(constant->constant.value()));
  return entries_.at(constant->id);
}

}  // namespace onnxport::half
