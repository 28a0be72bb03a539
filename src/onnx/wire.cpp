#include "onnx/wire.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "support/lists.h"
#include "support/mapped_file.h"

namespace onnxport {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;
using Wire = google::protobuf::internal::WireFormatLite;

/// Stepping over a field of this size has brought pages into memory that nothing else needs.
constexpr size_t kLargeField = 4096;

}  // namespace

Error malformed(std::string_view why) {
  return Error("bad-file", "the file is damaged, or is not an ONNX model: {}", why).usage();
}

Field take_field(std::string_view& message) {
  CodedInputStream in(reinterpret_cast<const uint8_t*>(message.data()),
                      static_cast<int>(message.size()));
  const uint32_t tag = in.ReadTag();
  uint64_t size = 0, ignored = 0;
  bool valid = Wire::GetTagFieldNumber(tag) != 0;
  size_t start = in.CurrentPosition();
  switch (Wire::GetTagWireType(tag)) {
    case Wire::WIRETYPE_FIXED32: size = 4; break;
    case Wire::WIRETYPE_FIXED64: size = 8; break;
    case Wire::WIRETYPE_VARINT:
      valid = valid && in.ReadVarint64(&ignored);
      size = in.CurrentPosition() - start;
      break;
    case Wire::WIRETYPE_LENGTH_DELIMITED:
      valid = valid && in.ReadVarint64(&size);
      start = in.CurrentPosition();
      break;
    default: valid = false;
  }
  if (!valid) throw malformed("it does not follow the protobuf format");
  if (size > message.size() - start)
    throw malformed(fmt::format("it is cut short, with {} bytes left of a part that has {}",
                                message.size() - start, size))
        .help("if it was downloaded or copied, do that again");
  const Field field{Wire::GetTagFieldNumber(tag), message.substr(start, size),
                    message.substr(0, start + size)};
  message.remove_prefix(field.whole.size());
  if (size >= kLargeField) done_reading(field.bytes);
  return field;
}

Fields parse_except(std::string_view message, google::protobuf::MessageLite& proto,
                    std::initializer_list<int> held) {
  Fields fields;
  std::string others;
  while (!message.empty()) {
    const Field field = take_field(message);
    if (contains(held, field.number)) {
      fields.push_back(field);
    } else {
      others += field.whole;
    }
  }
  if (!proto.ParseFromString(others))
    throw malformed(fmt::format("it has an unreadable {}", proto.GetTypeName()));
  return fields;
}

std::vector<std::string_view> all_of(const Fields& fields, int number) {
  std::vector<std::string_view> found;
  for (const Field& field : fields)
    if (field.number == number) found.push_back(field.bytes);
  return found;
}

std::optional<std::string_view> one_of(const Fields& fields, int number) {
  const auto found = all_of(fields, number);
  if (found.size() > 1) throw malformed("a part that may occur once is repeated");
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

std::string field_prefix(int number, size_t size) {
  uint8_t bytes[16];
  uint8_t* end = Wire::WriteTagToArray(number, Wire::WIRETYPE_LENGTH_DELIMITED, bytes);
  return {bytes, CodedOutputStream::WriteVarint64ToArray(size, end)};
}

void append_field(std::string& message, int number, std::string_view bytes) {
  message.append(field_prefix(number, bytes.size())).append(bytes);
}

}  // namespace onnxport
