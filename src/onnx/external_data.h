// The files beside a model that hold its weights. Private to this layer.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "support/mapped_file.h"

namespace onnxport {

/// A model may name only files in or under its folder. Where the model is a link, as in a Hugging
/// Face cache, the folder that the link leads to counts as well.
class ExternalData {
 public:
  /// With an empty path, no file can be opened.
  explicit ExternalData(const std::filesystem::path& model);

  const std::shared_ptr<const MappedFile>& open(const std::string& location);
  /// Those opened so far, with links resolved.
  const std::vector<std::filesystem::path>& paths() const { return paths_; }

 private:
  std::filesystem::path find(const std::string& location) const;

  std::vector<std::filesystem::path> folders_;
  std::vector<std::filesystem::path> paths_;
  std::map<std::string, std::shared_ptr<const MappedFile>> files_;
};

/// Whether these bytes only stand for a file that Git LFS has not fetched.
bool is_lfs_pointer(std::string_view bytes);

}  // namespace onnxport
