#include "trace/growth.h"

#include <unordered_set>

#include "ops/ops.h"

namespace onnxport {
namespace {

std::unordered_map<const Value*, size_t> count_uses(Vals pending) {
  std::unordered_map<const Value*, size_t> uses;
  std::unordered_set<const Node*> seen;
  while (!pending.empty()) {
    const Val value = pending.back();
    pending.pop_back();
    if (!value) continue;
    ++uses[value.get()];
    if (value->producer != nullptr && seen.insert(value->producer).second)
      pending.insert(pending.end(), value->producer->inputs.begin(), value->producer->inputs.end());
  }
  return uses;
}

}  // namespace

std::vector<std::optional<Growth>> find_growth(const std::vector<Carry>& slots,
                                               const OpenBuilder::Sources& sources,
                                               const LoopBuilder& loop) {
  Vals roots = mapped(slots, &Carry::next);
  for (const auto& [symbol, source] : sources)
    if (loop.varies(symbol)) roots.push_back(source);
  auto uses = count_uses(roots);
  return mapped(slots, [&](const Carry& slot) -> std::optional<Growth> {
    const Node* join = slot.next->producer;
    if (join == nullptr || join->op != "Concat" || join->inputs[0] != slot.current.get() ||
        uses[slot.current.get()] != 1 || uses[slot.next.get()] != 1)
      return std::nullopt;
    const Vals added(join->inputs.begin() + 1, join->inputs.end());
    for (const Val piece : added)
      if (std::ranges::any_of(piece.shape(), [&](Dim size) { return loop.varies(size); }))
        return std::nullopt;
    const auto axis = join->attribute<int64_t>("axis", 0);
    return Growth{concat(added, axis), axis};
  });
}

}  // namespace onnxport
