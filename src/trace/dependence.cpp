#include "trace/dependence.h"

#include "ops/loop.h"

namespace onnxport {

bool Dependence::reads_loop(const Node& node, int64_t depth) {
  const auto bit = [](int64_t n) { return uint64_t{1} << n; };
  // A chain of nodes may be far longer than the stack.
  for (std::vector<const Node*> pending = {&node}; !pending.empty();) {
    const Node* next = pending.back();
    const size_t waiting = pending.size();
    uint64_t depths = 0;
    for (const Value* input : next->inputs) {
      if (input == nullptr || input->producer == nullptr) continue;
      if (const auto known = depths_.find(input->producer); known != depths_.end())
        depths |= known->second;
      else
        pending.push_back(input->producer);
    }
    if (pending.size() > waiting) continue;
    if (next->op == kPlaceholder) depths |= bit(next->attribute<int64_t>("depth", 0));
    if (next->op == kLoop) depths &= ~bit(next->attribute<int64_t>("depth", 0));
    depths_[next] = depths;
    pending.pop_back();
  }
  return (depths_.at(&node) & bit(depth)) != 0;
}

}  // namespace onnxport
