// The run-time checks that `add_entry` writes, on runtimes where they would not fail.
#include <unordered_set>

#include "targets/properties.h"
#include "targets/steps.h"

namespace onnxport::targets {
namespace {

bool holds(const Value* x, const Ints& numbers) {
  return x != nullptr && x->constant && x->type.dtype == DType::Int64 &&
         x->constant->numel() == std::ssize(numbers) && x->constant->integers() == numbers;
}

/// Two zeros, expanded to a length of 2 if the check passes and of 3 if not.
bool is_guard(const Node& node) {
  if ((node.op != "Expand" && node.op != "Reshape") || node.inputs.size() != 2 ||
      !holds(node.inputs[0], {0, 0}) || node.inputs[1] == nullptr)
    return false;
  const Node* length = node.inputs[1]->producer;
  return length != nullptr && length->op == "Where" && length->inputs.size() == 3 &&
         holds(length->inputs[1], {2}) && holds(length->inputs[2], {3});
}

}  // namespace

std::vector<opset::Failure> fit_guards(Model& model, Guard form, Notes& notes) {
  std::vector<opset::Failure> failures;
  std::unordered_set<const Value*> zeros;
  for_each_node(model.graph, [&](Node& node) {
    const auto is_zero = [&](const Value* x) { return zeros.contains(x); };
    if (is_guard(node)) {
      if (form != Guard::None) {
        node.op = form == Guard::Expand ? "Expand" : "Reshape";
        node.attributes.clear();
      } else if (is_from_sizes(*node.inputs[1])) {
        notes.push_back("the file cannot check this on the target, so its caller must: " +
                        node.name);
        zeros.insert(node.outputs[0]);
      } else {
        failures.push_back({&node, "it cannot make a run fail on values that the model rejects"});
      }
    } else if (zeros.empty() || node.inputs.empty()) {
      return;
    } else if ((node.op == "ReduceSum" || node.op == "Cast") && is_zero(node.inputs[0])) {
      zeros.insert(node.outputs[0]);
    } else if ((node.op == "Sub" || node.op == "Xor") && is_zero(node.inputs.back())) {
      node.op = "Identity";
      node.inputs.pop_back();
    }
  });
  return failures;
}

}  // namespace onnxport::targets
