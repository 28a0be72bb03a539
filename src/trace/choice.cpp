#include "trace/choice.h"

#include "ops/ops.h"

namespace onnxport {
namespace {

constexpr const char* kChoice = "onnxport::Choice";

bool equal_when(Cond cond, Expr a, Expr b) {
  const Assuming inside(facts(), {cond});
  return facts().equal(a, b);
}

std::vector<Expr> choose_each(Cond cond, const std::vector<Expr>& a, const std::vector<Expr>& b) {
  std::vector<Expr> out(a.size());
  std::ranges::transform(a, b, out.begin(), [&](Expr x, Expr y) { return choose(cond, x, y); });
  return out;
}

/// Padding on one side only is padding by 0 on the other.
std::optional<Val> as_padding(Cond cond, Val padded, Val plain, const TensorType& type) {
  const Node* pad = padded->producer;
  if (pad == nullptr || pad->op != "Pad" || pad->inputs[0] != plain.get() ||
      !pad->inputs[1]->elements)
    return std::nullopt;
  if (std::ranges::any_of(part(pad->inputs, 2),
                          [](const Value* x) { return x != nullptr && x->producer != nullptr; }))
    return std::nullopt;
  const Dims& amounts = *pad->inputs[1]->elements;
  if (is_anonymous(cond) || std::ranges::any_of(amounts, is_anonymous)) return std::nullopt;
  Vals inputs(pad->inputs.begin(), pad->inputs.end());
  inputs[1] = sizes(choose_each(cond, amounts, Dims(amounts.size(), 0)));
  return Builder::current().typed_node("Pad", inputs, pad->attributes, {type})->outputs[0];
}

}  // namespace

bool is_choice(const Node* node) { return node != nullptr && node->op == kChoice; }
Cond condition_of(const Node& choice) { return choice.inputs[0]->elements.value()[0]; }

Expr choose(Cond cond, Expr a, Expr b) {
  if (a == b || equal_when(!cond, a, b)) return a;
  return equal_when(cond, a, b) ? b : select(cond, a, b);
}

Val choice_of(Val test, Val a, Val b, const TensorType& type) {
  return Builder::current().typed_node(kChoice, {test, a, b}, {}, {type})->outputs[0];
}

Val choose(Val test, Val a, Val b) {
  if (a.is(b)) return a;
  const Cond cond = test->elements.value()[0];
  const auto test_of = [](Cond other) { return scalar(other, DType::Bool); };
  // Readings are known only on their own side until the If has handed them out.
  const auto is_on_sizes = [&](Val x) {
    return !is_anonymous(cond) && is_choice(x->producer) &&
           !is_anonymous(condition_of(*x->producer));
  };
  // `if p or q` and `if p and q` reach the same side twice.
  if (is_on_sizes(b)) {
    const Node& inner = *b->producer;
    if (a.is(inner.inputs[1]))
      return choose(test_of(cond | condition_of(inner)), a, inner.inputs[2]);
    if (a.is(inner.inputs[2]))
      return choose(test_of(cond | !condition_of(inner)), a, inner.inputs[1]);
  }
  if (is_on_sizes(a) && (b.is(a->producer->inputs[1]) || b.is(a->producer->inputs[2])))
    return choose(test_of(!cond), b, a);

  if (a->elements && b->elements && a.shape() == b.shape())
    if (const auto elements = choose_each(cond, *a->elements, *b->elements);
        std::ranges::none_of(elements, is_anonymous))
      return Builder::current().sizes(a.dtype(), mapped(a.shape(), &Dim::integer), elements);
  const TensorType type{a.dtype(), choose_each(cond, a.shape(), b.shape())};
  if (const auto padded = as_padding(cond, a, b, type)) return *padded;
  if (const auto padded = as_padding(!cond, b, a, type)) return *padded;
  return choice_of(test, a, b, type);
}

}  // namespace onnxport
