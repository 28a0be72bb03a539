// Shape inference that also finds the types of what a Loop carries. Private to this layer.
#pragma once

#include "ops/survey.h"

namespace onnxport::targets {

/// Whether the node is a Loop whose inputs, body and outputs fit each other.
bool is_whole_loop(const Node& node);

/// Of the index or the condition in a body. Runtimes give a vector of one if the body declares
/// that.
Ints counter_shape(const Value& input);

class LoopSurvey : public Survey {
 public:
  using Survey::Survey;
  using Survey::visit;

  /// Starts from the types of the first pass, and opens what changes until nothing does.
  void visit(Node& node) override;

 private:
  int depth_ = 0;
};

}  // namespace onnxport::targets
