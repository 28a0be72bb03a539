// Moving a model between versions of ONNX's operators.
#pragma once

#include "dims/facts.h"
#include "ir/graph.h"

namespace onnxport::opset {

constexpr int kOldest = 7;

/// Throws a usage error unless nodes can be moved to `opset`.
void check_version(int64_t opset);

/// Brings each node to its form in `kOpset`, where `lower` can undo that at no cost in nodes. Other
/// nodes stay as they are, and `Node::opset` tells them apart. It runs before shapes are inferred.
void raise(Model& model);

/// Brings every standard node, also in bodies and functions, to its form in `target`, which may be
/// older or newer, and sets `Model::opsets`. It throws if a node has no exact form there. New
/// values and nodes need no names.
void lower(Model& model, Facts& facts, int target);

struct Failure {
  Node* node;
  std::string reason;
};

struct Lowered {
  /// These nodes stay as they are.
  std::vector<Failure> failures;
  /// How many nodes of each operator were replaced by others.
  std::map<std::string, size_t> rebuilt;
};

class Limits;

/// Like `lower` for a model without functions, and it also rebuilds what a runtime objects to.
Lowered lower_within(Model& model, Facts& facts, int target, const Limits& limits);

}  // namespace onnxport::opset
