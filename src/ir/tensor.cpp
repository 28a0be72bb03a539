// The layout of a tensor: views, and reading strided bytes in row-major order.
#include "ir/tensor.h"

#include <cstring>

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
      owner_(std::move(owner)) {}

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
  return {dtype_, shape_, contiguous_strides(shape_), bytes->data(), bytes};
}

void Tensor::stream(const std::function<void(std::string_view)>& sink) const {
  if (!is_contiguous()) {
    stream_rows(merged_axes(*this), static_cast<int64_t>(size_of(dtype_)), data_, sink);
  } else if (numel() > 0) {
    sink({reinterpret_cast<const char*>(data_), byte_size()});
  }
}

Ints contiguous_strides(const Ints& shape) {
  Ints strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

}  // namespace onnxport
