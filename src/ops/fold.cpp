// Nodes that need not be built, because an input or a shorter chain gives the same result.
#include "ops/inference.h"

namespace onnxport {
namespace {

using Folded = std::optional<Val>;

/// Up to this many elements, it costs little to store a constant once more in another shape.
constexpr int64_t kMostReshapedElements = 1 << 14;

Folded if_same_type(Val x, const TensorType& result) {
  if (x.dtype() == result.dtype && facts().equal(x.shape(), result.shape)) return x;
  return std::nullopt;
}

bool is_all(Val x, Expr number) {
  const auto& elements = x->elements;
  return elements && std::ranges::all_of(*elements, [&](Expr e) { return e == number; });
}

/// Whether `x` holds only `number`. A float's zero is the positive one.
bool is_all_number(Val x, int number) {
  return is_all(x, is_float(x.dtype()) ? Expr::real(number) : number);
}

Folded unchanged(const Request& r, const TensorType& result) {
  return if_same_type(r.input(0), result);
}

Folded reshape_like(const Request& r, const TensorType& result) {
  const Val x = r.input(0);
  if (const Folded same = if_same_type(x, result)) return same;
  const auto shape = fixed(result.shape);
  const auto& constant = x->constant;
  if (constant && shape && constant->numel() <= kMostReshapedElements &&
      x.numel() == product(result.shape))
    return Builder::current().constant(constant->reshaped(*shape));
  const Node* inner = x->producer;
  if (inner == nullptr ||
      (inner->op != "Reshape" && inner->op != "Squeeze" && inner->op != "Unsqueeze"))
    return std::nullopt;
  return r.op == "Reshape" ? reshape(inner->inputs[0], result.shape)
                           : if_same_type(inner->inputs[0], result);
}

Folded transpose(const Request& r, const TensorType& /*result*/) {
  const Ints order = order_of(r);
  if (std::ranges::is_sorted(order)) return r.input(0);
  const Node* inner = r.input(0)->producer;
  if (inner == nullptr || inner->op != "Transpose") return std::nullopt;
  const Ints first = order_of({inner->op, r.inputs, inner->attributes, 1});
  return permute(inner->inputs[0], mapped(order, [&](int64_t axis) { return first[axis]; }));
}

Folded slice(const Request& r, const TensorType& result) {
  if (std::ranges::any_of(part(r.inputs, 1), [](Val each) { return each && !each->elements; }))
    return std::nullopt;
  const bool forward =
      std::ranges::all_of(cuts_of(r), [](const Cut& cut) { return prove(gt(cut.step, 0)); });
  return forward ? unchanged(r, result) : std::nullopt;
}

Folded pad(const Request& r, const TensorType& /*result*/) {
  const Dims& pads = elements_of(r.input(1));
  return facts().equal(pads, Dims(pads.size(), 0)) ? Folded(r.input(0)) : std::nullopt;
}

Folded concat(const Request& r, const TensorType& /*result*/) {
  const int64_t axis = axis_of(r, 0);
  Vals parts = r.inputs;
  std::erase_if(parts, [&](Val each) { return each.dim(axis) == 0; });
  if (parts.size() < 2) return parts.empty() ? r.input(0) : parts[0];
  return parts.size() < r.inputs.size() ? Folded(onnxport::concat(parts, axis)) : std::nullopt;
}

/// An element of a joined vector that lies in its known first part.
Folded gather(const Request& r, const TensorType& /*result*/) {
  const Node* inner = r.input(0)->producer;
  const auto& index = r.input(1)->elements;
  if (inner == nullptr || inner->op != "Concat" || r.input(0).rank() != 1 ||
      r.input(1).rank() != 0 || !index)
    return std::nullopt;
  const Val first = inner->inputs[0];
  if (!first->elements || !(ge(index->at(0), 0) & lt(index->at(0), first.dim(0))).is_true())
    return std::nullopt;
  return pick(first, 0, index->at(0));
}

Folded neutral_operand(const Request& r, const TensorType& result) {
  if (r.op == "Add" && is_float(result.dtype)) return std::nullopt;  // -0 + 0 is +0
  const int neutral = r.op == "Mul" || r.op == "Div" ? 1 : 0;
  if (is_all_number(r.input(1), neutral)) return if_same_type(r.input(0), result);
  const bool commutes = r.op == "Add" || r.op == "Mul";
  return commutes && is_all_number(r.input(0), neutral) ? if_same_type(r.input(1), result)
                                                        : std::nullopt;
}

Folded where(const Request& r, const TensorType& result) {
  if (is_all(r.input(0), Expr::boolean(true))) return if_same_type(r.input(1), result);
  return is_all(r.input(0), Expr::boolean(false)) ? if_same_type(r.input(2), result) : std::nullopt;
}

}  // namespace

std::optional<Val> shortcut(const Request& request, const TensorType& result) {
  static const std::unordered_map<std::string_view, Folded (*)(const Request&, const TensorType&)>
      shortcuts = {
          {"Cast", unchanged},       {"Expand", unchanged},     {"Tile", unchanged},
          {"Reshape", reshape_like}, {"Squeeze", reshape_like}, {"Unsqueeze", reshape_like},
          {"Transpose", transpose},  {"Slice", slice},          {"Pad", pad},
          {"Concat", concat},        {"Add", neutral_operand},  {"Sub", neutral_operand},
          {"Mul", neutral_operand},  {"Div", neutral_operand},  {"Where", where},
          {"Gather", gather},
  };
  const auto found = shortcuts.find(request.op);
  return found != shortcuts.end() ? found->second(request, result) : std::nullopt;
}

std::optional<Val> fold(const Request& request, const TensorType& result) {
  if (const Folded shorter = shortcut(request, result)) return shorter;
  return evaluate(request, result);
}

}  // namespace onnxport
