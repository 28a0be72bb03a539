#include "support/staging.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include "support/diagnostic.h"

namespace onnxport {
namespace fs = std::filesystem;
namespace {

Error cannot_write(const fs::path& path, std::string_view why) {
  return Error("cannot-write", "cannot write `{}`: {}", path.string(), why)
      .help("choose a file in a folder that exists, is writable and has room")
      .usage();
}

Error cannot_write(const fs::path& path) {
  return cannot_write(path, std::generic_category().message(errno));
}

/// A link is followed within its folder. One that leaves it is replaced: runtimes look for external
/// data beside the link, and in a cache the target is shared.
fs::path written_for(const fs::path& path, std::error_code& error) {
  const fs::path whole = fs::absolute(path, error), target = fs::weakly_canonical(whole, error);
  if (error || !fs::is_symlink(whole)) return target;
  const fs::path folder = fs::weakly_canonical(whole.parent_path(), error);
  return target.parent_path() == folder ? target : folder / whole.filename();
}

/// Code, weights and examples, by their names. One is the destination only by a slip, as when
/// arguments are swapped. The inputs of a reduced file are our own.
bool is_source_material(const fs::path& path) {
  constexpr std::array kEndings = {".py",          ".pt",  ".pth", ".pt2", ".ckpt",
                                   ".safetensors", ".npy", ".npz", ".json"};
  return std::ranges::count(kEndings, path.extension()) > 0 && path.stem().extension() != ".inputs";
}

}  // namespace

Staging::Staging(const fs::path& destination) {
  std::error_code error;
  destination_ = written_for(destination, error);
  if (error) throw cannot_write(destination, error.message());
  if (!destination_.has_filename()) throw cannot_write(destination, "it names no file");
  if (fs::exists(destination_, error)) {
    if (!fs::is_regular_file(destination_)) throw cannot_write(destination, "not a regular file");
    if (is_source_material(destination_))
      throw Error("cannot-write", "the output would replace `{}`, which is named like code or data",
                  destination.string())
          .help("check the order of the arguments, and choose another name for the output")
          .usage();
    if (access(destination_.c_str(), W_OK) != 0) throw cannot_write(destination);
  }
  std::string pattern = (destination_.parent_path() / ".onnxport-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr) throw cannot_write(destination);
  folder_ = pattern;
}

Staging::~Staging() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void Staging::commit() {
  const fs::path final_data = destination_.parent_path() / data().filename();
  const fs::path older_data = model() += ".older";
  bool data_replaced = false;
  try {
    if (fs::exists(destination_)) fs::permissions(model(), fs::status(destination_).permissions());
    if (fs::exists(data())) {
      fs::permissions(data(), fs::status(model()).permissions());
      if (fs::is_regular_file(final_data)) fs::rename(final_data, older_data);
      fs::rename(data(), final_data);
      data_replaced = true;
    }
    fs::rename(model(), destination_);
  } catch (const fs::filesystem_error& error) {
    std::error_code ignored;
    if (data_replaced) fs::remove(final_data, ignored);
    fs::rename(older_data, final_data, ignored);
    throw cannot_write(destination_, error.code().message());
  }
}

OutputFile::OutputFile(const fs::path& path, fs::path shown_as)
    : shown_as_(std::move(shown_as)), file_(std::fopen(path.c_str(), "wb"), std::fclose) {
  if (!file_) throw cannot_write(shown_as_);
}

void OutputFile::write(std::string_view bytes) {
  if (bytes.empty()) return;
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size())
    throw cannot_write(shown_as_);
  size_ += bytes.size();
}

void OutputFile::close() {
  if (std::fclose(file_.release()) != 0) throw cannot_write(shown_as_);
}

}  // namespace onnxport
