// What a runtime demands of a node beyond what ONNX does.
#pragma once

#include "ir/graph.h"

namespace onnxport::opset {

/// Nodes are judged in the form in which they would be written.
class Limits {
 public:
  virtual ~Limits() = default;
  /// Why the runtime would refuse the node or get it wrong, apart from missing kernels.
  virtual std::optional<std::string> objection(const Node& node) const = 0;
  /// `constraint` is named as in the node's schema: "T".
  virtual bool has_kernel(const Node& node, std::string_view constraint, DType dtype) const = 0;
  /// The first of the node's types that has no kernel.
  virtual std::optional<DType> lacking_type(const Node& node) const = 0;
  /// Whether a node may keep a type with no kernel, since another device may have one.
  virtual bool is_lenient() const = 0;
  /// Whether it runs a Loop that ends by its condition.
  virtual bool runs_loops() const = 0;
};

}  // namespace onnxport::opset
