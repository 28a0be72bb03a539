#include "reduce/npz.h"

#include <zip.h>

#include <filesystem>

namespace onnxport::reduce {
namespace {

constexpr size_t kHeaderAlignment = 64;
constexpr time_t kFixedTime = 946'728'000;
/// An archive with no entries, which libzip does not write.
constexpr std::string_view kEmptyArchive("PK\5\6\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 22);

std::string npy(const std::string& type, const Ints& shape, std::string_view data) {
  const auto sizes = mapped(shape, [](int64_t size) { return fmt::format("{},", size); });
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}", type,
                                   join(sizes, " "));
  const std::string_view magic("\x93NUMPY\1\0", 8);
  header.append(kHeaderAlignment - 1 - (magic.size() + 2 + header.size()) % kHeaderAlignment, ' ');
  header += '\n';
  const char length[] = {static_cast<char>(header.size() & 0xff),
                         static_cast<char>(header.size() >> 8)};
  return std::string(magic).append(length, 2).append(header).append(data);
}

std::u32string code_points(std::string_view utf8) {
  return std::filesystem::path(std::u8string(utf8.begin(), utf8.end())).u32string();
}

std::string npy_of_strings(const Tensor& tensor) {
  const auto texts = mapped(tensor.strings(), code_points);
  size_t width = 1;
  for (const std::u32string& text : texts) width = std::max(width, text.size());
  std::u32string data;
  for (const std::u32string& text : texts) data.append(text).append(width - text.size(), 0);
  return npy(fmt::format("<U{}", width), tensor.shape(),
             {reinterpret_cast<const char*>(data.data()), data.size() * sizeof(char32_t)});
}

std::string npy_of(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::String) return npy_of_strings(tensor);
  std::string data;
  tensor.stream([&](std::string_view piece) { data += piece; });
  if (!numpy_has(dtype)) return npy("|u1", {std::ssize(data)}, data);
  // NumPy's letter for each kind is the first of its name.
  return npy(fmt::format("<{}{}", name_of(dtype)[0], size_of(dtype)), tensor.shape(), data);
}

}  // namespace

bool numpy_has(DType dtype) { return dtype > DType::Unknown && dtype < DType::BFloat16; }

void write_npz(const Feed& feed, const Staging& staging) {
  if (feed.empty()) {
    OutputFile file(staging.model(), staging.destination());
    file.write(kEmptyArchive);
    return file.close();
  }
  const auto arrays = mapped(feed, [](const NamedTensor& input) { return npy_of(input.tensor); });
  zip_t* archive = zip_open(staging.model().c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  bool works = archive != nullptr;
  for (size_t i = 0; i < feed.size() && works; ++i) {
    zip_source_t* source = zip_source_buffer(archive, arrays[i].data(), arrays[i].size(), 0);
    const auto entry = zip_file_add(archive, (feed[i].name + ".npy").c_str(), source, 0);
    if (entry < 0) zip_source_free(source);
    works = entry >= 0 && zip_set_file_compression(archive, entry, ZIP_CM_STORE, 0) == 0 &&
            zip_file_set_mtime(archive, entry, kFixedTime, 0) == 0;
  }
  if (works && zip_close(archive) == 0) return;
  const std::string reason = archive != nullptr ? zip_strerror(archive) : "it cannot be created";
  zip_discard(archive);
  throw Error("cannot-write", "cannot write `{}`: {}", staging.destination().string(), reason)
      .usage();
}

}  // namespace onnxport::reduce
