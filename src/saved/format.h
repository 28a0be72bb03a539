// Telling PyTorch's kinds of file apart by their contents.
#pragma once

#include <cstdint>
#include <filesystem>

namespace onnxport::saved {

enum class Format : uint8_t { Other, Exported, Script };

/// Throws a usage error for a file of PyTorch's that holds no program. Nothing is unpickled.
Format format_of(const std::filesystem::path& path);

}  // namespace onnxport::saved
