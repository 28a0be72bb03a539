#include "mutator.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <utility>

namespace onnxport {
namespace {

using google::protobuf::internal::WireFormatLite;

constexpr int64_t kEdges[] = {-1,       -2,       0,        1,         64,
                              255,      256,      1L << 31, INT32_MAX, INT32_MIN,
                              1L << 32, 1L << 55, 1L << 62, INT64_MAX, INT64_MIN};
constexpr const char* kWords[] = {"(",  ")", "*", "//",   "%", "-", "+", ",",   ":",  "x", "B",
                                  "..", "/", "'", "True", "U", "S", ">", "c16", "f2", "0"};

std::string varint(uint64_t number) {
  uint8_t bytes[10];
  return {bytes, google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(number, bytes)};
}

struct Field {
  uint32_t tag;
  std::string payload;  // without its length

  bool is(WireFormatLite::WireType type) const {
    return WireFormatLite::GetTagWireType(tag) == type;
  }
  bool has_length() const { return is(WireFormatLite::WIRETYPE_LENGTH_DELIMITED); }
  std::string str() const {
    return varint(tag) + (has_length() ? varint(payload.size()) : "") + payload;
  }
};

/// None if `text` is no message.
std::vector<Field> fields_of(const std::string& text) {
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(text.data()),
                                            text.size());
  std::vector<Field> fields;
  while (in.CurrentPosition() < std::ssize(text)) {
    Field& field = fields.emplace_back(Field{in.ReadTag()});
    size_t start = in.CurrentPosition();
    if (!WireFormatLite::SkipField(&in, field.tag)) return {};
    for (bool more = field.has_length(); more;) more = (text[start++] & 0x80) != 0;
    field.payload = text.substr(start, in.CurrentPosition() - start);
  }
  return fields;
}

}  // namespace

std::string Mutator::bytes(std::string text) {
  const size_t at = below(text.size()), count = below(8);
  switch (below(7)) {
    case 0: return text.erase(at, below(4) == 0 ? std::string::npos : count);
    case 1: return text.insert(at, text.substr(below(text.size()), below(64)));
    case 2: return text.insert(at, pick(kWords));
    case 3: return text.replace(at, count, std::to_string(pick(kEdges)));
    case 4: return text.replace(at, 1, pick(kWords));
    case 5: return text.replace(at, 1, std::to_string(below(10)));
    default: return text.replace(at, 1, 1, static_cast<char>(below(256)));
  }
}

std::string Mutator::message(const std::string& text) {
  std::vector<Field> fields = fields_of(text);
  if (fields.empty()) return bytes(text);
  // The larger of two fields, because most of a model is in one.
  Field &a = fields[below(fields.size())], &b = fields[below(fields.size())];
  Field& field = a.payload.size() >= b.payload.size() ? a : b;
  std::string added;
  switch (below(24)) {
    case 0:
      spare_ = std::exchange(field, fields.back()).str();
      fields.pop_back();
      break;
    case 1: added = spare_ = field.str(); break;
    case 2: added = spare_; break;
    case 3: field.tag = (1 + below(25)) << 3 | (field.tag & 7); break;
    case 4: std::swap(a.payload, b.payload); break;
    default:
      if (field.has_length()) {
        field.payload = message(field.payload);
      } else if (field.is(WireFormatLite::WIRETYPE_VARINT)) {
        field.payload = varint(below(2) == 0 ? pick(kEdges) : below(32));
      } else {
        field.payload = bytes(field.payload);
      }
  }
  std::string result;
  for (const Field& each : fields) result += each.str();
  return result + added;
}

}  // namespace onnxport
