#include "targets/loop_survey.h"

#include <unordered_set>

#include "support/setting.h"

namespace onnxport::targets {
namespace {

/// Each level visits the one inside it several times.
constexpr int kDeepest = 4;

}  // namespace

bool is_whole_loop(const Node& node) {
  if (node.op != "Loop" || !node.bodies.contains("body") || node.inputs.size() < 2) return false;
  const Graph& body = node.bodies.at("body");
  return body.inputs.size() == node.inputs.size() &&
         body.outputs.size() == node.outputs.size() + 1 &&
         node.outputs.size() + 2 >= node.inputs.size() && !contains(part(node.inputs, 2), nullptr);
}

Ints counter_shape(const Value& input) {
  const bool is_vector =
      input.declared != nullptr && input.declared->shape && input.declared->shape->size() == 1;
  return is_vector ? Ints{1} : Ints{};
}

void LoopSurvey::visit(Node& node) {
  if (!is_whole_loop(node) || depth_ == kDeepest) return Survey::visit(node);
  const Setting deeper(depth_, depth_ + 1);
  const Graph& body = node.bodies.at("body");
  body.inputs[0]->type = {DType::Int64, Dims(counter_shape(*body.inputs[0]).size(), 1)};
  for (size_t i = 2; i < node.inputs.size(); ++i) body.inputs[i]->type = node.inputs[i]->type;
  std::unordered_set<Dim> opened;
  for (bool changed = true; changed;) {
    Survey::visit(node);
    changed = false;
    for (size_t i = 2; i < node.inputs.size(); ++i) {
      TensorType& guess = body.inputs[i]->type;
      const TensorType next = body.outputs[i - 1]->type;
      if (guess.ranked && (!next.ranked || next.shape.size() != guess.shape.size()))
        guess = TensorType::unknown(guess.dtype), changed = true;
      for (size_t axis = 0; axis < guess.shape.size(); ++axis)
        if (Dim& size = guess.shape[axis]; size != next.shape[axis] && !opened.contains(size))
          opened.insert(size = open_size()), changed = true;
    }
  }
}

}  // namespace onnxport::targets
