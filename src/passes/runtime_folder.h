// Constant folding for the operators that C++ does not compute. Private to this layer.
#pragma once

#include "passes/rewriter.h"

namespace onnxport::passes {

/// Hands the nodes that read only constants to the runtime, and replaces them by its answers.
class RuntimeFolder {
 public:
  explicit RuntimeFolder(Rewriter& rewriter) : rewriter_(rewriter) {}

  /// Call it after a sweep that changed nothing. Returns whether another sweep is needed.
  bool fold();

 private:
  using Nodes = std::span<Node* const>;

  bool is_ready(const Node& node, const std::unordered_set<const Node*>& batch) const;
  void fold(Nodes candidates);
  std::vector<Value*> wanted_from(std::vector<Node*>& batch) const;

  Rewriter& rewriter_;
  std::unordered_set<const Node*> refused_;
  std::unordered_map<const Value*, Value*> folded_;
  int failures_ = 0;
  bool progressed_ = false;
};

}  // namespace onnxport::passes
