// The ZIP archives that PyTorch writes, read where they lie.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "support/diagnostic.h"

namespace onnxport::saved {

/// The error for a file that is not what its format says.
Error damaged(std::string_view why);

struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

/// Entries are named without the one folder that holds them all.
class Archive {
 public:
  explicit Archive(const std::filesystem::path& path);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive();

  const std::vector<std::string>& names() const { return names_; }
  bool has(const std::string& name) const;
  /// Tests the checksum. A stored entry is borrowed from the mapped file, and outlives the archive.
  Bytes read(const std::string& name, size_t most_bytes = SIZE_MAX);

 private:
  struct Zip;

  std::unique_ptr<Zip> zip_;
  std::vector<std::string> names_;
};

}  // namespace onnxport::saved
