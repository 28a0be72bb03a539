#include "passes/constant_pool.h"

#include "ops/compute.h"
#include "ops/inference.h"
#include "support/mapped_file.h"

namespace onnxport::passes {
namespace {

constexpr int64_t kSampledElements = 16;
/// What reading one page of a mapped file may make resident.
constexpr size_t kMappedAtOnce = 2 << 20;

/// A hash of the type, the shape and the start of the first row.
size_t glance_at(const Tensor& tensor) {
  size_t hash = static_cast<size_t>(tensor.dtype());
  for (const int64_t size : tensor.shape()) hash = hash * 1000003 + size;
  if (tensor.numel() <= kMostElements) return hash ^ tensor.hash();
  if (!is_plain(tensor.dtype())) return hash;
  Tensor start = tensor;
  int64_t wanted = kSampledElements;
  for (int64_t axis = std::ssize(tensor.shape()) - 1; axis >= 0; --axis) {
    const int64_t count = std::min(wanted, tensor.shape()[axis]);
    start = sliced(start, axis, 0, count);
    wanted /= count;
  }
  hash ^= start.hash();
  done_reading(
      {reinterpret_cast<const char*>(tensor.data()), std::min(tensor.byte_size(), kMappedAtOnce)});
  return hash;
}

}  // namespace

Value* ConstantPool::first_equal_to(Value* value) {
  if (value->id >= is_first_.size()) is_first_.resize(2 * value->id + 1);
  if (is_first_[value->id]) return value;
  Value* first = find_or_add(value);
  if (first != value) return first;
  is_first_[value->id] = true;
  if (!value->elements) value->elements = elements_in(*value->constant);
  return value;
}

Value* ConstantPool::find_or_add(Value* value) {
  const Tensor& tensor = *value->constant;
  Group& group = groups_[glance_at(tensor)];
  if (group.first == nullptr) return group.first = value;
  if (*group.first->constant == tensor) return group.first;
  const size_t hash = tensor.hash();
  for (auto [entry, end] = group.by_hash.equal_range(hash); entry != end; ++entry)
    if (*entry->second->constant == tensor) return entry->second;
  return group.by_hash.emplace(hash, value)->second;
}

}  // namespace onnxport::passes
