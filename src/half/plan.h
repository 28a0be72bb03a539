// Which nodes compute in float16, and why the others do not.
#pragma once

#include "half/growth.h"
#include "half/probes.h"
#include "half/weights.h"

namespace onnxport::half {

/// Why a node stays in float32.
enum class Reason : uint8_t {
  None,
  Accuracy,
  Overflow,
  Underflow,
  Growth,
  Mask,
  Position,
  Norm,
  Softmax,
  Sum,
  Steep,
  Deciding,
  Unreached,
  Operator,
  Target,
  Tail,
  Casts,
};

struct Choice {
  Reason kept = Reason::None;
  /// Whether the weights that it reads stay in float32 too.
  bool exact_weights = false;
};
/// By the node's id.
using Plan = std::vector<Choice>;

/// Whether the plan has a say in the node's type.
bool is_planned(const Node& node);

/// Keeps the nodes for which float16 is not safe. `peaks` and `drifts` go by the id of a value.
Plan keep_unsafe(const Model& model, const std::vector<Peaks>& peaks,
                 const std::vector<Drift>& drifts, Weights& weights);

/// Also keeps the nodes that are cheaper in float32, since their neighbours are in it.
Plan with_few_casts(const Model& model, Plan plan, bool half_ports);

/// A copy of the model that follows the plan. Its new nodes are casts.
std::unique_ptr<Model> apply(const Model& model, const Plan& plan, Weights& weights,
                             bool half_ports);

/// Whether `half_ports` changes this input of a model.
bool is_halved_input(const Value* input);

/// The counts, and the nodes that were kept. `halved` is what `apply` gave.
HalfReport describe(const Model& model, const Plan& plan, const Model& halved);

}  // namespace onnxport::half
