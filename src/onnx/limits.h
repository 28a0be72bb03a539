// The limits on the files that onnxport reads and writes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace onnxport {

/// A protobuf message holds less than 2 GB; its parser needs a few bytes of slack below that.
/// External data has no limit.
constexpr size_t kLargestSingleFile = INT32_MAX - 1024;
/// Of bodies inside bodies, and of functions that call functions.
constexpr size_t kDeepestNesting = 64;
constexpr int kMostAxes = 64;
/// In one stored tensor, so that its size in bits fits 64 bits.
constexpr int64_t kMostStoredElements = int64_t{1} << 55;

}  // namespace onnxport
