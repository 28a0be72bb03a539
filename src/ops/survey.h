// Shape inference over a graph that was read, with no rewriting.
#pragma once

#include "ops/propagate.h"

namespace onnxport {

/// Like `simplify`, it sees most between `opset::raise` and `opset::lower`.
class Survey : public Propagator {
 public:
  using Propagator::Propagator;

  virtual void visit(Graph& graph);
  /// Gives the results their types and elements, after those in the node's bodies.
  virtual void visit(Node& node);

 protected:
  static void read_constants(const Node& node);
};

}  // namespace onnxport
