// Element types, and converting between them and numbers.
#include <cmath>
#include <cstring>
#include <limits>

#include "ir/tensor.h"
#include "support/diagnostic.h"

namespace onnxport {
namespace {

struct Traits {
  std::string_view name;
  size_t bits = 0;
  bool plain = false;
};

/// In the order of DType.
constexpr Traits kTraits[] = {
    {"unknown", 0},
    {"float32", 32, true},
    {"uint8", 8, true},
    {"int8", 8, true},
    {"uint16", 16, true},
    {"int16", 16, true},
    {"int32", 32, true},
    {"int64", 64, true},
    {"string", 0},
    {"bool", 8, true},
    {"float16", 16, true},
    {"float64", 64, true},
    {"uint32", 32, true},
    {"uint64", 64, true},
    {"complex64", 64},
    {"complex128", 128},
    {"bfloat16", 16, true},
    {"float8_e4m3fn", 8},
    {"float8_e4m3fnuz", 8},
    {"float8_e5m2", 8},
    {"float8_e5m2fnuz", 8},
    {"uint4", 4},
    {"int4", 4},
    {"float4_e2m1", 4},
    {"float8_e8m0", 8},
    {"uint2", 2},
    {"int2", 2},
    {"float6_e2m3", 6},
    {"float6_e3m2", 6},
};

const Traits& traits_of(DType dtype) {
  const auto number = static_cast<size_t>(dtype);
  return kTraits[number < std::size(kTraits) ? number : 0];
}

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
    case DType::Float64: return visit(double{});
    default: throw Error("unsupported-type", "cannot compute with {} elements", name_of(dtype));
  }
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
      if constexpr (std::is_same_v<Stored, bool>) {
        element = flat.data()[i] != std::byte{0};  // a file may hold any byte
      } else {
        std::memcpy(static_cast<void*>(&element), flat.data() + i * sizeof(Stored), sizeof(Stored));
      }
      numbers[i] = convert<Number>(element);
    }
  });
  return numbers;
}

}  // namespace

std::string_view name_of(DType dtype) { return traits_of(dtype).name; }

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t number = 1; number < std::size(kTraits); ++number)
    if (kTraits[number].name == name) return static_cast<DType>(number);
  return std::nullopt;
}

bool is_plain(DType dtype) { return traits_of(dtype).plain; }
size_t bits_of(DType dtype) { return traits_of(dtype).bits; }
size_t size_of(DType dtype) { return bits_of(dtype) / 8; }

bool is_float(DType dtype) {
  return is_plain(dtype) &&
         with_storage(dtype, []<typename Stored>(Stored) { return !std::is_integral_v<Stored>; });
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
