// Attributes from and to ONNX's messages. Private to this layer.
#pragma once

#include "onnx/tensors.h"

namespace onnxport {

struct ReadAttribute {
  std::string name;
  /// Empty if the attribute is a graph, or a list of them.
  std::optional<Attribute> value;
  std::vector<std::string_view> graphs;
  bool is_list = false;
  std::string other_fields;
};

ReadAttribute read_attribute(std::string_view message, TensorReader& tensors);
OpaqueAttribute opaque_attribute(std::string_view message);

std::string attribute_message(const std::string& name, const Attribute& attribute);
/// `graphs` are serialised GraphProtos.
std::string attribute_message(const std::string& name, const std::vector<std::string>& graphs,
                              bool is_list);

}  // namespace onnxport
