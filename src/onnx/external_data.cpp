#include "onnx/external_data.h"

#include <algorithm>

#include "support/diagnostic.h"

namespace onnxport {
namespace fs = std::filesystem;
namespace {

bool is_under(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

Error outside(const std::string& location) {
  return Error("bad-external-data", "the external data `{}` is outside the model's folder",
               location)
      .help("a model may read only files in or under its own folder")
      .usage();
}

}  // namespace

bool is_lfs_pointer(std::string_view bytes) { return bytes.starts_with("version https://git-lfs"); }

ExternalData::ExternalData(const fs::path& model) {
  if (!model.empty())
    folders_ = {fs::canonical(fs::absolute(model).parent_path()),
                fs::weakly_canonical(model).parent_path()};
}

fs::path ExternalData::find(const std::string& location) const {
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty() || location.find('\0') != std::string::npos)
    throw Error("bad-external-data", "its external data names no file").usage();
  if (relative.is_absolute() || *relative.begin() == "..") throw outside(location);
  for (const fs::path& folder : folders_) {
    std::error_code missing;
    fs::path real = fs::canonical(folder / relative, missing);
    if (missing) continue;
    if (std::ranges::any_of(folders_, [&](const fs::path& own) { return is_under(real, own); }))
      return real;
    throw outside(location).note(fmt::format("it is a link to `{}`", real.string()));
  }
  throw Error("bad-external-data", "the external data `{}` is missing", location)
      .help("the model's weights are in that file; put it beside the model")
      .usage();
}

const std::shared_ptr<const MappedFile>& ExternalData::open(const std::string& location) {
  std::shared_ptr<const MappedFile>& file = files_[location];
  if (file != nullptr) return file;
  file = std::make_shared<MappedFile>(paths_.emplace_back(find(location)));
  if (is_lfs_pointer(file->bytes()))
    throw Error("bad-external-data", "the external data `{}` is a Git LFS pointer", location)
        .help("fetch the real file with `git lfs pull`")
        .usage();
  return file;
}

}  // namespace onnxport
