#include "support/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <map>
#include <mutex>

#include "support/diagnostic.h"

namespace onnxport {
namespace {

constexpr size_t kBytesBetweenDrops = size_t{1} << 25;

struct Mappings {
  std::mutex mutex;
  std::map<void*, size_t> sizes;
};

Mappings& mappings() {
  static auto* const kAll = new Mappings;  // never destroyed: a tensor may outlive `main`
  return *kAll;
}

Error cannot_read(const std::filesystem::path& path, std::string_view why) {
  return Error("cannot-read", "cannot read `{}`: {}", path.string(), why).usage();
}

struct Descriptor {
  int number;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (file.number < 0 || fstat(file.number, &status) != 0)
    throw cannot_read(path, std::generic_category().message(errno));
  if (!S_ISREG(status.st_mode))
    throw cannot_read(path, S_ISDIR(status.st_mode) ? "it is a folder" : "not a regular file");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (start == MAP_FAILED) throw cannot_read(path, std::generic_category().message(errno));
  bytes_ = {static_cast<const char*>(start), size};
  const std::lock_guard lock(mappings().mutex);
  mappings().sizes[start] = size;
}

MappedFile::~MappedFile() {
  if (bytes_.empty()) return;
  void* start = const_cast<char*>(bytes_.data());
  const std::lock_guard lock(mappings().mutex);
  mappings().sizes.erase(start);
  munmap(start, bytes_.size());
}

void done_reading(std::string_view bytes) {
  static std::atomic<size_t> gathered = 0;
  gathered += bytes.size();
  if (gathered < kBytesBetweenDrops) return;
  gathered = 0;
  // The kernel maps the neighbours of each page that is read, so whole files are dropped.
  const std::lock_guard lock(mappings().mutex);
  for (const auto& [start, size] : mappings().sizes) madvise(start, size, MADV_DONTNEED);
}

}  // namespace onnxport
