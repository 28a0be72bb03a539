#include "ops/ops.h"
#include "passes/passes.h"

namespace onnxport {
namespace {

constexpr int64_t kAsInInput = 0, kTheRest = -1;

std::optional<Ints> constant_target(const Dims& from, const Dims& to) {
  Ints target;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis].is_constant() && to[axis] != 0) {
      target.push_back(to[axis].integer());
    } else {
      target.push_back(axis < from.size() && from[axis] == to[axis] ? kAsInInput : kTheRest);
    }
  }
  const auto open = std::ranges::count(target, kTheRest);
  // The rest is found by dividing, so it is unknown when the tensor is empty.
  const auto is_filled = [](Dim size) { return facts().holds_in_ranges(ge(size, 1)); };
  if (open > 1 || (open == 1 && !std::ranges::all_of(to, is_filled))) return std::nullopt;
  return target;
}

}  // namespace

void fix_reshape_targets(Model& model, Facts& facts) {
  const Builder builder(model, facts);
  for_each_node(model.graph, [](Node& node) {
    if (node.op != "Reshape") return;
    const auto target = constant_target(node.inputs[0]->type.shape, node.outputs[0]->type.shape);
    if (!target) return;
    node.inputs[1] = ints(*target).get();
    node.attributes.erase("allowzero");
  });
}

}  // namespace onnxport
