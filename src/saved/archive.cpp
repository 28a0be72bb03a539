#include "saved/archive.h"

#include <zip.h>

#include <cstring>
#include <unordered_map>

#include "support/mapped_file.h"

namespace onnxport::saved {
namespace {

/// PyTorch compresses no weights, so only an archive that was packed again comes near this.
constexpr size_t kMostUnpacked = size_t{2} << 30;

}  // namespace

Error damaged(std::string_view why) {
  return Error("bad-archive", "the file is damaged: {}", why)
      .help("copy it or save it again")
      .usage();
}

/// libzip does not tell where an entry lies, so it reads through a source that notes its position.
struct Archive::Zip {
  std::shared_ptr<const MappedFile> file;
  size_t position = 0;
  size_t unpacked = 0;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive{nullptr, zip_discard};
  std::unordered_map<std::string, zip_uint64_t> indices;

  static zip_int64_t serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    Zip& zip = *static_cast<Zip*>(self);
    const std::string_view bytes = zip.file->bytes();
    switch (command) {
      case ZIP_SOURCE_READ: {
        const std::string_view piece = bytes.substr(zip.position, length);
        std::memcpy(data, piece.data(), piece.size());
        done_reading(piece);
        zip.position += piece.size();
        return std::ssize(piece);
      }
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t target =
            zip_source_seek_compute_offset(zip.position, bytes.size(), data, length, nullptr);
        if (target < 0) return -1;
        zip.position = target;
        return 0;
      }
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = bytes.size();
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_ERROR: {
        const zip_error_t error{.zip_err = ZIP_ER_INCONS};
        return zip_error_to_data(&error, data, length);
      }
      case ZIP_SOURCE_TELL: return static_cast<zip_int64_t>(zip.position);
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      default: return 0;
    }
  }
};

Archive::Archive(const std::filesystem::path& path)
    : zip_(std::make_unique<Zip>(Zip{std::make_shared<MappedFile>(path)})) {
  zip_source_t* source = zip_source_function_create(Zip::serve, zip_.get(), nullptr);
  zip_->archive.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (!zip_->archive) {
    zip_source_free(source);
    throw damaged(
        "it starts as a ZIP archive, but has no list of entries, as if it were cut short");
  }
  for (zip_int64_t i = 0; i < zip_get_num_entries(zip_->archive.get(), 0); ++i) {
    const char* whole = zip_get_name(zip_->archive.get(), i, ZIP_FL_ENC_RAW);
    const std::string_view name = whole != nullptr ? whole : "";
    if (name.ends_with('/')) continue;
    names_.emplace_back(name.substr(name.find('/') + 1));
    zip_->indices.try_emplace(names_.back(), i);
  }
}

Archive::~Archive() = default;

bool Archive::has(const std::string& name) const { return zip_->indices.contains(name); }

Bytes Archive::read(const std::string& name, size_t most_bytes) {
  if (!has(name)) throw damaged(fmt::format("it lacks `{}`", name));
  const auto unreadable = [&](std::string_view why) {
    return damaged(fmt::format("`{}` cannot be read: {}", name, why));
  };
  zip_t* archive = zip_->archive.get();
  zip_stat_t stat;
  if (zip_stat_index(archive, zip_->indices.at(name), 0, &stat) != 0)
    throw unreadable(zip_strerror(archive));
  const bool is_stored = stat.comp_method == ZIP_CM_STORE;
  if (!is_stored) most_bytes = std::min(most_bytes, kMostUnpacked - zip_->unpacked);
  if (stat.size > most_bytes)
    throw Error("too-large", "`{}` in the archive has {} bytes, and the limit for it is {}", name,
                stat.size, most_bytes)
        .usage();

  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(
      zip_fopen_index(archive, stat.index, 0), zip_fclose);
  if (!entry) throw unreadable(zip_strerror(archive));
  const auto unpacked = std::make_shared<std::string>();
  size_t start = 0, total = 0;
  char piece[1 << 16];
  while (const zip_int64_t count = zip_fread(entry.get(), piece, sizeof(piece))) {
    if (count < 0) throw unreadable(zip_file_strerror(entry.get()));
    if (total == 0) start = zip_->position - count;
    total += count;
    if (total > stat.size) break;
    if (!is_stored) unpacked->append(piece, count);
  }
  if (total != stat.size) throw unreadable("its length is not the one that is listed");
  zip_->unpacked += unpacked->size();
  if (!is_stored) return {*unpacked, unpacked};
  return {zip_->file->bytes().substr(start, total), zip_->file};
}

}  // namespace onnxport::saved
