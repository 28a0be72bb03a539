// A file's nodes in one list, in the form that the file gives them. Private to this layer.
#pragma once

#include "ir/graph.h"

namespace onnxport::inspect {

struct Listed {
  /// Without its bodies. Inferring shapes changes the form of the model's own node.
  Node node;
  /// What its bodies give.
  std::vector<Value*> body_results;
  /// The position of the node whose body holds it, and that body's name.
  std::optional<size_t> owner;
  std::string body;

  /// As in `Problem::node`.
  const std::string& name() const;
};

struct Listing {
  /// The bodies of the model's functions take the place of their calls.
  explicit Listing(std::unique_ptr<Model> read);

  std::unique_ptr<Model> model;
  /// Each after those that it reads, and after those of its bodies.
  std::vector<Listed> nodes;
};

/// Null unless the file holds the value's elements, if only as an input's default.
const Tensor* stored_tensor(const Value& value);

/// "float32[B, ?, 3]", with "?" for each size that only the running file knows.
TensorType shown(const TensorType& type);
/// Long lists and tensors are cut short.
std::string attribute_text(const Attribute& attribute);
/// The elements of a value, if they are few and known.
std::string content_text(const Value& value);

}  // namespace onnxport::inspect
