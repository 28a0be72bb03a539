// Element types, and tensors that borrow their bytes.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "support/lists.h"

namespace onnxport {

/// Numbered as in ONNX's TensorProto.
enum class DType : uint8_t {
  Float32 = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  BFloat16 = 16,
};

/// As PyTorch and NumPy spell it: "float32".
std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
size_t size_of(DType dtype);
bool is_float(DType dtype);

/// An immutable, possibly strided view of bytes that `owner` keeps alive.
class Tensor {
 public:
  /// `strides` count elements.
  Tensor(DType dtype, Ints shape, Ints strides, const void* data,
         std::shared_ptr<const void> owner);
  /// Each number is converted to `dtype`, rounding to nearest even for floats.
  static Tensor of(DType dtype, Ints shape, std::span<const double> numbers);
  static Tensor of(DType dtype, Ints shape, std::span<const int64_t> numbers);

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  const Ints& strides() const { return strides_; }
  const std::byte* data() const { return data_; }
  int64_t numel() const;
  size_t byte_size() const { return numel() * size_of(dtype_); }
  bool is_contiguous() const;

  /// The same bytes with the axes reordered.
  Tensor permuted(const Ints& order) const;
  /// The same elements in another shape; it copies only if this is not contiguous.
  Tensor reshaped(Ints shape) const;
  /// A contiguous tensor that owns its bytes.
  Tensor copy() const;
  /// Hands over the bytes in row-major order, in pieces, with no full copy.
  void stream(const std::function<void(std::string_view)>& sink) const;

  /// The elements in row-major order.
  std::vector<double> numbers() const;
  Ints integers() const;

 private:
  DType dtype_;
  Ints shape_;
  Ints strides_;
  const std::byte* data_;
  std::shared_ptr<const void> owner_;
};

Ints contiguous_strides(const Ints& shape);

}  // namespace onnxport
