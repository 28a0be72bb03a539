#include "native/arrays.h"

#include <zip.h>

#include <bit>
#include <charconv>
#include <cstring>
#include <utility>

#include "onnx/limits.h"

namespace onnxport {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

Error bad(std::string_view why) { return Error("bad-example", "{}", why); }

/// Removes the first `count` bytes, and returns them.
std::string_view take(std::string_view& bytes, size_t count) {
  if (count > bytes.size()) throw bad("it is cut short");
  const std::string_view head = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return head;
}

uint32_t little_endian(std::string_view bytes) {
  uint32_t number = 0;
  std::memcpy(&number, bytes.data(), bytes.size());
  return number;
}

/// Removes any of `characters` from the start of `text`.
void skip(std::string_view& text, std::string_view characters) {
  take(text, std::min(text.find_first_not_of(characters), text.size()));
}

int64_t take_count(std::string_view& text) {
  int64_t count = -1;
  take(text, std::from_chars(text.data(), text.data() + text.size(), count).ptr - text.data());
  if (count < 0) throw bad("its header has a size that is not a count");
  return count;
}

/// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
std::string_view from_value_of(std::string_view key, std::string_view header) {
  const size_t at = header.find(fmt::format("'{}':", key));
  if (at == std::string_view::npos) throw bad(fmt::format("its header has no `{}`", key));
  header.remove_prefix(at + key.size() + 3);
  skip(header, " ");
  return header;
}

Ints shape_in(std::string_view header) {
  std::string_view text = from_value_of("shape", header);
  if (take(text, 1) != "(") throw bad("its shape is not a tuple");
  Ints shape;
  for (double elements = 1; !text.starts_with(')'); skip(text, ", ")) {
    elements *= std::max<int64_t>(shape.emplace_back(take_count(text)), 1);
    if (shape.size() > kMostAxes || elements > kMostStoredElements)
      throw bad("its shape is too large");
  }
  return shape;
}

struct Element {
  DType dtype;
  int64_t size;
  int64_t word;  // the bytes that the byte order applies to
  bool is_big_endian;
};

Element element_in(std::string_view header) {
  static const std::map<char, std::string_view> kKinds = {
      {'b', "bool"}, {'i', "int"}, {'u', "uint"}, {'f', "float"}, {'c', "complex"}};
  const auto unknown = [] { return bad("ONNX has no tensors of its element type"); };
  std::string_view text = from_value_of("descr", header);
  if (take(text, 1) != "'") throw unknown();
  const bool is_big_endian = take(text, 1) == ">";
  const char kind = take(text, 1)[0];
  if (kind != 'S' && kind != 'U' && !kKinds.contains(kind)) throw unknown();
  const int64_t count = take_count(text);
  if (count == 0 || count > INT32_MAX) throw unknown();
  if (kind == 'S') return {DType::String, count, 1, false};
  if (kind == 'U') return {DType::String, 4 * count, 4, is_big_endian};
  const auto dtype =
      kind == 'b' ? DType::Bool : dtype_named(fmt::format("{}{}", kKinds.at(kind), 8 * count));
  if (!dtype || std::cmp_not_equal(size_of(*dtype), count)) throw unknown();
  return {*dtype, count, kind == 'c' ? count / 2 : count, is_big_endian};
}

/// From the order in which the first axis varies fastest.
std::string in_row_major(std::string_view data, const Ints& shape, int64_t size) {
  Ints strides(shape.size());
  std::exclusive_scan(shape.begin(), shape.end(), strides.begin(), size, std::multiplies());
  std::string bytes;
  Tensor(DType::UInt8, shape + Ints{size}, strides + Ints{1}, data.data(), nullptr)
      .stream([&](std::string_view piece) { bytes.append(piece); });
  return bytes;
}

void append_utf8(std::string& text, uint32_t code) {
  if (code > 0x10FFFF) throw bad("it holds a character that Unicode lacks");
  constexpr uint32_t kLeads[] = {0x00, 0xC0, 0xE0, 0xF0};
  int rest = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  text += static_cast<char>(kLeads[rest] | code >> 6 * rest);
  while (rest-- > 0) text += static_cast<char>(0x80 | (code >> 6 * rest & 0x3F));
}

/// NumPy pads each string with zeros.
std::vector<std::string> strings_in(std::string_view data, const Element& element) {
  std::vector<std::string> strings;
  while (!data.empty()) {
    std::string_view item = take(data, element.size);
    std::string& text = strings.emplace_back(element.word == 1 ? item : "");
    while (element.word > 1 && !item.empty()) append_utf8(text, little_endian(take(item, 4)));
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return strings;
}

Tensor parse_npy(std::string_view rest) {
  if (!rest.starts_with(kMagic)) throw bad("it is not a NumPy array");
  const char version = take(rest, kMagic.size() + 2)[kMagic.size()];
  if (version < 1 || version > 3) throw bad("its format is of an unknown version");
  const size_t header_size = little_endian(take(rest, version == 1 ? 2 : 4));
  const std::string_view header = take(rest, header_size);
  const Element element = element_in(header);
  const Ints shape = shape_in(header);
  const int64_t count = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  if (count > std::ssize(rest) / element.size) throw bad("it is cut short");

  const std::string_view data = take(rest, count * element.size);
  const bool by_columns = from_value_of("fortran_order", header).starts_with("True") && count > 1;
  const auto bytes = std::make_shared<std::string>(
      by_columns ? in_row_major(data, shape, element.size) : std::string(data));
  if (element.is_big_endian)
    for (auto word = bytes->begin(); word != bytes->end(); word += element.word)
      std::reverse(word, word + element.word);
  if (element.dtype == DType::String) return Tensor::of_strings(shape, strings_in(*bytes, element));
  return Tensor::of_bytes(element.dtype, shape, *bytes, bytes);
}

/// Memory grows with what is really there, whatever size the archive claims.
std::string unpack(zip_t* archive, int64_t index) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(archive, index, 0),
                                                               zip_fclose);
  if (!file) throw bad(zip_strerror(archive));
  std::string bytes;
  char piece[1 << 14];
  while (const int64_t count = zip_fread(file.get(), piece, sizeof(piece))) {
    if (count < 0) throw bad(zip_file_strerror(file.get()));
    bytes.append(piece, count);
  }
  return bytes;
}

std::vector<NamedTensor> parse_npz(std::string_view bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) {
    zip_source_free(source);
    throw bad("it is a damaged archive");
  }
  return mapped(iota(0, zip_get_num_entries(archive.get(), 0)), [&](int64_t index) {
    const char* entry = zip_get_name(archive.get(), index, 0);
    std::string_view name = entry != nullptr ? entry : "";
    if (name.ends_with(".npy")) name.remove_suffix(4);
    return NamedTensor{std::string(name), parse_npy(unpack(archive.get(), index))};
  });
}

}  // namespace

std::vector<NamedTensor> parse_arrays(std::string_view bytes) {
  if (bytes.starts_with("PK")) return parse_npz(bytes);
  return {{"", parse_npy(bytes)}};
}

}  // namespace onnxport
