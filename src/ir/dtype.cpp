// Element types, and converting between them and numbers.
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "ir/tensor.h"

namespace onnxport {
namespace {

constexpr std::array<std::pair<DType, std::string_view>, 13> kNames = {{
    {DType::Float32, "float32"},
    {DType::UInt8, "uint8"},
    {DType::Int8, "int8"},
    {DType::UInt16, "uint16"},
    {DType::Int16, "int16"},
    {DType::Int32, "int32"},
    {DType::Int64, "int64"},
    {DType::Bool, "bool"},
    {DType::Float16, "float16"},
    {DType::Float64, "float64"},
    {DType::UInt32, "uint32"},
    {DType::UInt64, "uint64"},
    {DType::BFloat16, "bfloat16"},
}};

/// A 16-bit float with `kFractionBits` bits after the point.
template <int kFractionBits>
class ShortFloat {
 public:
  ShortFloat() = default;
  explicit ShortFloat(double value)
      : bits_((std::signbit(value) ? kSign : 0) | magnitude_bits(std::abs(value))) {}

  explicit operator double() const {
    const int exponent = (bits_ & kInfinity) >> kFractionBits, fraction = bits_ & (kOne - 1);
    const double sign = (bits_ & kSign) != 0 ? -1 : 1;
    if ((bits_ & kInfinity) == kInfinity) return fraction == 0 ? sign * HUGE_VAL : std::nan("");
    return sign * std::ldexp(exponent == 0 ? fraction : kOne + fraction,
                             std::max(exponent, 1) - kBias - kFractionBits);
  }

 private:
  static constexpr int kSign = 1 << 15, kOne = 1 << kFractionBits, kInfinity = kSign - kOne;
  static constexpr int kBias = kInfinity / kOne / 2;

  static int magnitude_bits(double value) {
    if (!std::isfinite(value)) return std::isnan(value) ? kInfinity + kOne / 2 : kInfinity;
    const int exponent = std::max(std::ilogb(value), 1 - kBias);
    const auto digits =
        static_cast<int>(std::nearbyint(std::ldexp(value, kFractionBits - exponent)));
    // The leading digit, and a carry out of rounding, add to the exponent.
    return std::min((exponent + kBias - 1) * kOne + digits, kInfinity);
  }

  uint16_t bits_ = 0;
};

/// Calls `visit` with a zero of the type that stores `dtype`.
template <typename Visit>
auto with_storage(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::Float32: return visit(float{});
    case DType::UInt8: return visit(uint8_t{});
    case DType::Int8: return visit(int8_t{});
    case DType::UInt16: return visit(uint16_t{});
    case DType::Int16: return visit(int16_t{});
    case DType::Int32: return visit(int32_t{});
    case DType::Int64: return visit(int64_t{});
    case DType::Bool: return visit(bool{});
    case DType::Float16: return visit(ShortFloat<10>{});
    case DType::UInt32: return visit(uint32_t{});
    case DType::UInt64: return visit(uint64_t{});
    case DType::BFloat16: return visit(ShortFloat<7>{});
    case DType::Float64: break;
  }
  return visit(double{});
}

template <typename To, typename From>
To convert(From value) {
  constexpr bool kTruncates =
      std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>;
  if constexpr (std::is_class_v<From>) {
    return convert<To>(static_cast<double>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<double>(value));
  } else if constexpr (kTruncates) {
    // C++ leaves this undefined out of range, so it wraps as integers do, or else saturates.
    if (std::abs(value) < 0x1p63) return static_cast<To>(static_cast<int64_t>(value));
    return value > 0 ? std::numeric_limits<To>::max() : std::numeric_limits<To>::min();
  } else {
    return static_cast<To>(value);
  }
}

template <typename Number>
Tensor encode(DType dtype, Ints shape, std::span<const Number> numbers) {
  const auto bytes = std::make_shared<std::vector<std::byte>>(numbers.size() * size_of(dtype));
  with_storage(dtype, [&]<typename Stored>(Stored element) {
    for (size_t i = 0; i < numbers.size(); ++i) {
      element = convert<Stored>(numbers[i]);
      std::memcpy(bytes->data() + i * sizeof(Stored), &element, sizeof(Stored));
    }
  });
  Ints strides = contiguous_strides(shape);
  return {dtype, std::move(shape), std::move(strides), bytes->data(), bytes};
}

template <typename Number>
std::vector<Number> decode(const Tensor& tensor) {
  const Tensor flat = tensor.reshaped({tensor.numel()});
  std::vector<Number> numbers(flat.numel());
  with_storage(flat.dtype(), [&]<typename Stored>(Stored element) {
    for (size_t i = 0; i < numbers.size(); ++i) {
      std::memcpy(static_cast<void*>(&element), flat.data() + i * sizeof(Stored), sizeof(Stored));
      numbers[i] = convert<Number>(element);
    }
  });
  return numbers;
}

}  // namespace

std::string_view name_of(DType dtype) {
  for (const auto& [candidate, name] : kNames)
    if (candidate == dtype) return name;
  return "unknown";
}

std::optional<DType> dtype_named(std::string_view name) {
  for (const auto& [dtype, candidate] : kNames)
    if (candidate == name) return dtype;
  return std::nullopt;
}

size_t size_of(DType dtype) {
  return with_storage(dtype, [](auto element) { return sizeof(element); });
}

bool is_float(DType dtype) {
  return with_storage(dtype, []<typename Stored>(Stored) { return !std::is_integral_v<Stored>; });
}

Tensor Tensor::of(DType dtype, Ints shape, std::span<const double> numbers) {
  return encode(dtype, std::move(shape), numbers);
}

Tensor Tensor::of(DType dtype, Ints shape, std::span<const int64_t> numbers) {
  return encode(dtype, std::move(shape), numbers);
}

std::vector<double> Tensor::numbers() const { return decode<double>(*this); }
Ints Tensor::integers() const { return decode<int64_t>(*this); }

}  // namespace onnxport
