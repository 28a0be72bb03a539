// Copying nodes, with other values in the place of some that they read.
#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace onnxport::opset {

class Copier {
 public:
  explicit Copier(Model& model) : model_(model) {}
  virtual ~Copier() = default;

  /// From now on, copies read `value` where their originals read `old`.
  void map(const Value* old, Value* value) { copies_[old] = value; }
  Value* copy_of(Value* value) const;
  /// The caller places them in a graph.
  Node* copy(const Node& node);
  std::vector<Node*> copy(const std::vector<Node*>& nodes);
  Graph copy(const Graph& graph);

 protected:
  Model& model() { return model_; }
  virtual void bind(Node& node, const std::string& key, const Attribute& value) {
    node.attributes[key] = value;
  }

 private:
  Value* new_copy(const Value* value);

  Model& model_;
  std::unordered_map<const Value*, Value*> copies_;
};

/// An Identity of `value` that takes over `result` from `replaced`.
Node* link(Model& model, Value* value, Value* result, const Node& replaced);

}  // namespace onnxport::opset
