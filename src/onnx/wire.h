// Protobuf's wire format, for the messages that hold weights: protobuf's own parser would copy
// them. Private to this layer.
#pragma once

#include <onnx-ml.pb.h>

#include <optional>

#include "support/diagnostic.h"

namespace onnxport {

struct Field {
  int number = 0;
  std::string_view bytes;  // the content, without tag and length
  std::string_view whole;
};
using Fields = std::vector<Field>;

/// Removes the first field from `message`. Throws `malformed` if there is no whole one.
Field take_field(std::string_view& message);

/// Parses all fields into `proto` but those numbered in `held`, which it returns in their order.
Fields parse_except(std::string_view message, google::protobuf::MessageLite& proto,
                    std::initializer_list<int> held = {});

std::vector<std::string_view> all_of(const Fields& fields, int number);
/// Throws `malformed` if the field occurs twice.
std::optional<std::string_view> one_of(const Fields& fields, int number);

Error malformed(std::string_view why);

// Protobuf lets a message be extended by appending fields.
/// What precedes `size` bytes of a field's content.
std::string field_prefix(int number, size_t size);
void append_field(std::string& message, int number, std::string_view bytes);

}  // namespace onnxport
