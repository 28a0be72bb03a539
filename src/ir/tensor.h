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
  Unknown = 0,
  Float32 = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  String = 8,
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  Complex64 = 14,
  Complex128 = 15,
  BFloat16 = 16,
  Float8E4M3FN = 17,
  Float8E4M3FNUZ = 18,
  Float8E5M2 = 19,
  Float8E5M2FNUZ = 20,
  UInt4 = 21,
  Int4 = 22,
  Float4E2M1 = 23,
  Float8E8M0 = 24,
  UInt2 = 25,
  Int2 = 26,
  Float6E2M3 = 27,
  Float6E3M2 = 28,
};

/// As PyTorch and NumPy spell it: "float32".
std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
/// Whether C++ computes with it: bool, integers of 8 bits or more, real floats of 16 or more.
bool is_plain(DType dtype);
/// 0 for strings, and for types that we do not know.
size_t bits_of(DType dtype);
/// In whole bytes, so 0 for narrower types.
size_t size_of(DType dtype);
/// False for every type that is not plain.
bool is_float(DType dtype);

/// An immutable, possibly strided view of bytes that `owner` keeps alive. They may be unaligned.
/// Unless its type is plain, `permuted`, `numbers` and `integers` throw.
class Tensor {
 public:
  /// `strides` count elements.
  Tensor(DType dtype, Ints shape, Ints strides, const void* data,
         std::shared_ptr<const void> owner);
  /// Each number is converted to `dtype`, rounding to nearest even for floats.
  static Tensor of(DType dtype, Ints shape, std::span<const double> numbers);
  static Tensor of(DType dtype, Ints shape, std::span<const int64_t> numbers);
  static Tensor of_strings(Ints shape, const std::vector<std::string>& strings);
  /// Borrows bytes that are laid out as in ONNX's `raw_data`, where narrow types are packed.
  static Tensor of_bytes(DType dtype, Ints shape, std::string_view bytes,
                         std::shared_ptr<const void> owner);

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  const Ints& strides() const { return strides_; }
  const std::byte* data() const { return data_; }
  int64_t numel() const;
  size_t byte_size() const { return byte_size_; }
  bool is_contiguous() const;

  /// The same bytes with the axes reordered.
  Tensor permuted(const Ints& order) const;
  /// The same elements in another shape; it copies only if this is not contiguous.
  Tensor reshaped(Ints shape) const;
  /// A contiguous tensor that owns its bytes.
  Tensor copy() const;
  /// Hands over the bytes in row-major order, in pieces, with no full copy. Unlike reading
  /// `data`, this does not leave a mapped file resident in memory.
  void stream(const std::function<void(std::string_view)>& sink) const;

  /// The elements in row-major order.
  std::vector<double> numbers() const;
  Ints integers() const;
  std::vector<std::string> strings() const;

  /// Whether type, shape and every bit are equal. Like `hash`, it leaves nothing resident.
  bool operator==(const Tensor& other) const;
  size_t hash() const;

 private:
  DType dtype_;
  Ints shape_;
  Ints strides_;
  const std::byte* data_;
  size_t byte_size_;
  std::shared_ptr<const void> owner_;
};

Ints contiguous_strides(const Ints& shape);

}  // namespace onnxport
