// Files that are read where they lie, without being copied into memory.
#pragma once

#include <filesystem>
#include <string_view>

namespace onnxport {

class MappedFile {
 public:
  /// Throws a usage error unless `path` leads to a regular file that can be read.
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

/// Says that `bytes` have been read. Those of a MappedFile stay valid, but are dropped from
/// resident memory once enough have gathered.
void done_reading(std::string_view bytes);

}  // namespace onnxport
