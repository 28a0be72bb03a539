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

/// Chunks of a tensor have one length, but for the last.
std::optional<Growth> padded_chunk(Val piece, int64_t axis, const LoopBuilder& loop, Dim count) {
  const Dim length = piece.dim(axis), whole = loop.at_index(length, 0);
  if (!loop.varies(length) || loop.varies(whole) || !prove(le(length, whole)) ||
      !prove(ge(loop.index() + 1, count) | eq(length, whole)))
    return std::nullopt;
  Dims pads(2 * piece.rank(), 0), shape = piece.shape();
  pads[piece.rank() + axis] = whole - length;
  shape[axis] = whole;
  const Node* pad =
      Builder::current().typed_node("Pad", {piece, sizes(pads)}, {}, {{piece.dtype(), shape}});
  return Growth{pad->outputs[0], axis, length};
}

}  // namespace

std::vector<std::optional<Growth>> find_growth(const std::vector<Carry>& slots,
                                               const OpenBuilder::Sources& sources,
                                               const LoopBuilder& loop, std::optional<Dim> count) {
  Vals roots = mapped(slots, &Carry::next);
  for (const auto& [symbol, source] : sources)
    if (loop.varies(symbol)) roots.push_back(source);
  auto uses = count_uses(roots);
  return mapped(slots, [&](const Carry& slot) -> std::optional<Growth> {
    const Node* join = slot.next->producer;
    if (join == nullptr || join->op != "Concat" || join->inputs[0] != slot.current.get() ||
        uses[slot.current.get()] != 1 || uses[slot.next.get()] != 1)
      return std::nullopt;
    const auto axis = join->attribute<int64_t>("axis", 0);
    const Val piece = concat({join->inputs.begin() + 1, join->inputs.end()}, axis);
    const auto varies = [&](Dim size) { return loop.varies(size); };
    if (std::ranges::none_of(piece.shape(), varies)) return Growth{piece, axis, piece.dim(axis)};
    if (!count || std::ranges::count_if(piece.shape(), varies) > 1) return std::nullopt;
    return padded_chunk(piece, axis, loop, *count);
  });
}

}  // namespace onnxport
