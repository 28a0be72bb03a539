// The layout of a tensor: views, and reading strided bytes in row-major order.
#include "ir/tensor.h"

#include <cstring>

#include "support/diagnostic.h"
#include "support/mapped_file.h"

namespace onnxport {
namespace {

constexpr int64_t kPieceBytes = 1 << 20;
// A tile's rows are read across, so that a transposed view uses all of each cache line it loads.
constexpr int64_t kTileRows = 64, kTileColumns = 16;

struct Axis {
  int64_t size;
  int64_t stride;  // in bytes
};
using Axes = std::span<const Axis>;

/// The same order of elements with as few axes as will do, but at least two.
std::vector<Axis> merged_axes(const Tensor& tensor) {
  const auto width = static_cast<int64_t>(size_of(tensor.dtype()));
  std::vector<Axis> axes;
  for (size_t i = 0; i < tensor.shape().size(); ++i) {
    const Axis axis{tensor.shape()[i], tensor.strides()[i] * width};
    if (axis.size == 1) continue;
    if (!axes.empty() && axes.back().stride == axis.size * axis.stride) {
      axes.back() = {axes.back().size * axis.size, axis.stride};
    } else {
      axes.push_back(axis);
    }
  }
  while (axes.size() < 2) axes.push_back({1, width});
  return axes;
}

int64_t bytes_in(Axes axes, int64_t width) {
  for (const Axis& axis : axes) width *= axis.size;
  return width;
}

template <int64_t kWidth>
void gather_matrix(Axis rows, Axis columns, const std::byte* from, std::byte* to) {
  for (int64_t top = 0; top < rows.size; top += kTileRows) {
    const int64_t bottom = std::min(top + kTileRows, rows.size);
    for (int64_t left = 0; left < columns.size; left += kTileColumns) {
      const int64_t right = std::min(left + kTileColumns, columns.size);
      for (int64_t row = top; row < bottom; ++row)
        for (int64_t column = left; column < right; ++column)
          std::memcpy(to + (row * columns.size + column) * kWidth,
                      from + row * rows.stride + column * columns.stride, kWidth);
    }
  }
}

void gather(Axes axes, int64_t width, const std::byte* from, std::byte* to) {
  if (axes.size() == 1) {
    std::memcpy(to, from, axes[0].size * width);
  } else if (axes.size() > 2 || axes[1].stride == width) {
    const int64_t step = bytes_in(axes.subspan(1), width);
    for (int64_t i = 0; i < axes[0].size; ++i)
      gather(axes.subspan(1), width, from + i * axes[0].stride, to + i * step);
  } else if (width <= 2) {
    (width == 1 ? gather_matrix<1> : gather_matrix<2>)(axes[0], axes[1], from, to);
  } else {
    (width == 4 ? gather_matrix<4> : gather_matrix<8>)(axes[0], axes[1], from, to);
  }
}

void stream_rows(std::vector<Axis> axes, int64_t width, const std::byte* from,
                 const std::function<void(std::string_view)>& sink) {
  const Axis rows = axes[0];
  const int64_t row_bytes = bytes_in(Axes(axes).subspan(1), width);
  if (row_bytes > kPieceBytes) {
    axes.erase(axes.begin());
    if (axes.size() < 2) axes.push_back({1, width});
    for (int64_t i = 0; i < rows.size; ++i) stream_rows(axes, width, from + i * rows.stride, sink);
    return;
  }
  const int64_t at_once = std::min(rows.size, std::max(kPieceBytes / row_bytes, kTileColumns));
  std::string piece(at_once * row_bytes, '\0');
  for (int64_t first = 0; first < rows.size; first += at_once) {
    axes[0].size = std::min(at_once, rows.size - first);
    gather(axes, width, from + first * rows.stride, reinterpret_cast<std::byte*>(piece.data()));
    sink(std::string_view(piece).substr(0, axes[0].size * row_bytes));
  }
}

}  // namespace

Tensor::Tensor(DType dtype, Ints shape, Ints strides, const void* data,
               std::shared_ptr<const void> owner)
    : dtype_(dtype),
      shape_(std::move(shape)),
      strides_(std::move(strides)),
      data_(static_cast<const std::byte*>(data)),
      byte_size_((numel() * bits_of(dtype) + 7) / 8),
      owner_(std::move(owner)) {}

Tensor Tensor::of_bytes(DType dtype, Ints shape, std::string_view bytes,
                        std::shared_ptr<const void> owner) {
  Ints strides = contiguous_strides(shape);
  Tensor tensor(dtype, std::move(shape), std::move(strides), bytes.data(), std::move(owner));
  tensor.byte_size_ = bytes.size();
  return tensor;
}

// Each string is stored after its length.
Tensor Tensor::of_strings(Ints shape, const std::vector<std::string>& strings) {
  const auto bytes = std::make_shared<std::string>();
  for (const std::string& text : strings) {
    const size_t length = text.size();
    bytes->append(reinterpret_cast<const char*>(&length), sizeof(length)).append(text);
  }
  return of_bytes(DType::String, std::move(shape), *bytes, bytes);
}

std::vector<std::string> Tensor::strings() const {
  std::vector<std::string> strings;
  if (dtype_ != DType::String) throw Error("unsupported-type", "{} is no string", name_of(dtype_));
  for (size_t at = 0, length = 0; at < byte_size_; at += sizeof(length) + length) {
    std::memcpy(&length, data_ + at, sizeof(length));
    strings.emplace_back(reinterpret_cast<const char*>(data_) + at + sizeof(length), length);
  }
  return strings;
}

bool Tensor::operator==(const Tensor& other) const {
  if (dtype_ != other.dtype_ || shape_ != other.shape_ || byte_size_ != other.byte_size_)
    return false;
  if (data_ == other.data_ && strides_ == other.strides_) return true;
  const Tensor flat = other.reshaped(shape_);
  const char* next = reinterpret_cast<const char*>(flat.data_);
  bool equal = true;
  stream([&](std::string_view piece) {
    if (!equal) return;
    const std::string_view theirs(next, piece.size());
    equal = piece == theirs;
    done_reading(theirs);
    next += piece.size();
  });
  return equal;
}

size_t Tensor::hash() const {
  // Pieces are cut by layout, which must not matter.
  if (!is_contiguous()) return copy().hash();
  size_t hash = static_cast<size_t>(dtype_);
  stream([&](std::string_view piece) { hash = hash * 31 + std::hash<std::string_view>()(piece); });
  return hash;
}

int64_t Tensor::numel() const {
  return std::accumulate(shape_.begin(), shape_.end(), int64_t{1}, std::multiplies<>());
}

bool Tensor::is_contiguous() const {
  const Ints expected = contiguous_strides(shape_);
  for (size_t i = 0; i < shape_.size(); ++i)
    if (shape_[i] != 1 && strides_[i] != expected[i]) return numel() == 0;
  return true;
}

Tensor Tensor::permuted(const Ints& order) const {
  if (!is_plain(dtype_))
    throw Error("unsupported-type", "cannot reorder {} elements", name_of(dtype_));
  const auto reordered = [&](const Ints& list) {
    return mapped(order, [&](int64_t axis) { return list.at(axis); });
  };
  return {dtype_, reordered(shape_), reordered(strides_), data_, owner_};
}

Tensor Tensor::reshaped(Ints shape) const {
  Tensor result = is_contiguous() ? *this : copy();
  result.strides_ = contiguous_strides(shape);
  result.shape_ = std::move(shape);
  return result;
}

Tensor Tensor::copy() const {
  const auto bytes = std::make_shared<std::vector<std::byte>>();
  if (is_contiguous()) {
    bytes->assign(data_, data_ + byte_size());
  } else {
    bytes->resize(byte_size());
    gather(merged_axes(*this), static_cast<int64_t>(size_of(dtype_)), data_, bytes->data());
  }
  done_reading({reinterpret_cast<const char*>(data_), byte_size_});
  return of_bytes(dtype_, shape_, {reinterpret_cast<const char*>(bytes->data()), byte_size_},
                  bytes);
}

void Tensor::stream(const std::function<void(std::string_view)>& sink) const {
  const auto pass_on = [&](std::string_view piece) {
    sink(piece);
    done_reading(piece);
  };
  if (!is_contiguous())
    return stream_rows(merged_axes(*this), static_cast<int64_t>(size_of(dtype_)), data_, pass_on);
  const std::string_view bytes(reinterpret_cast<const char*>(data_), byte_size_);
  for (size_t at = 0; at < bytes.size(); at += kPieceBytes) pass_on(bytes.substr(at, kPieceBytes));
}

Ints contiguous_strides(const Ints& shape) {
  Ints strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

}  // namespace onnxport
