// Scaled dot-product attention.
#include "aten/table.h"

namespace onnxport {
namespace {

/// Each head of `x` repeated in place, up to `heads`.
Val repeat_heads(Val x, Dim heads) {
  if (x.dim(-3) == 1 || facts().equal(x.dim(-3), heads)) return x;
  const Val apart = unsqueeze(x, -3);
  return reshape(expand(apart, with(apart.shape(), -3, floor_div(heads, x.dim(-3)))),
                 with(x.shape(), -3, heads));
}

/// What is added to the scores.
Val bias_of(Val mask, DType dtype) {
  return mask.dtype() == DType::Bool ? where(mask, scalar(0, dtype), -kInfinity)
                                     : cast(mask, dtype);
}

bool only_moves(const Node& node) {
  static const std::vector<std::string> kMoves = {"Expand",  "Gather",    "Reshape",  "Slice",
                                                  "Squeeze", "Transpose", "Unsqueeze"};
  return contains(kMoves, node.op);
}

bool is_all_true(const Value& mask) {
  if (mask.type.dtype != DType::Bool) return false;
  if (mask.constant) return !contains(mask.constant->integers(), 0);
  return mask.producer != nullptr && only_moves(*mask.producer) &&
         is_all_true(*mask.producer->inputs[0]);
}

/// Whether no entry can be minus infinity, as far as the way in which `x` was made shows.
bool hides_nothing(const Value& x, int depth = 8) {
  if (!is_float(x.type.dtype)) return false;
  if (x.elements)
    return std::ranges::all_of(*x.elements,
                               [](Expr e) { return e.is_constant() && e.number() > -kInfinity; });
  if (x.producer == nullptr || depth == 0) return false;
  const auto input = [&](size_t i) { return hides_nothing(*x.producer->inputs[i], depth - 1); };
  if (x.producer->op == "Where") return input(1) && input(2);
  return only_moves(*x.producer) && input(0);
}

struct Attended {
  Val y, scores;
};

Attended attend(Val query, Val key, Val value, Unpromoted mask, Expr dropout, bool is_causal,
                std::optional<Expr> scale, bool shares_heads) {
  if (decide(gt(dropout, 0)))
    throw unsupported("attention with dropout", "call `model.eval()`, or pass `dropout_p=0.0`");
  if (shares_heads) {
    key = repeat_heads(key, query.dim(-3));
    value = repeat_heads(value, query.dim(-3));
  }
  const Val scaled = query * scale.value_or(true_div(1, call("sqrt", query.dim(-1))));
  Val scores = op("MatMul", {scaled, transpose(key, -1, -2)});
  const bool is_masked = mask && !is_all_true(*mask.get());
  Val bias = is_masked ? with_rank(bias_of(mask, query.dtype()), 1) : Val();
  if (is_causal) {
    const Val is_past = arange(key.dim(-2)) <= unsqueeze(arange(query.dim(-2)), 1);
    bias = bias ? where(is_past, bias, -kInfinity) : bias_of(is_past, query.dtype());
  }
  if (bias) scores = scores + bias;
  const Val y = op("MatMul", {op("Softmax", {scores}, {{"axis", -1}}), value});
  if (!is_masked || hides_nothing(*bias.get())) return {y, scores};
  // A query that sees no key gives 0. The mask and the result are smaller than the scores.
  return {where(equal(reduce("ReduceMax", bias, {-1}, true), -kInfinity), 0, y), scores};
}

Val attention(Val query, Val key, Val value, Unpromoted mask, Expr dropout, bool is_causal,
              std::optional<Expr> scale, bool shares_heads) {
  return attend(query, key, value, mask, dropout, is_causal, scale, shares_heads).y;
}

Vals flash_attention(Val query, Val key, Val value, Expr dropout, bool is_causal, Unpromoted mask,
                     std::optional<Expr> scale) {
  const auto [y, scores] = attend(query, key, value, mask, dropout, is_causal, scale, true);
  const Val total = reduce("ReduceLogSumExp", full_precision(scores), {-1}, false);
  return {y, where(equal(total, -kInfinity), 0, total)};
}

}  // namespace

void add_attention_lowerings(Table& table) {
  table.add("scaled_dot_product_attention", attention, Promote::Arithmetic);
  table.add("_scaled_dot_product_flash_attention_for_cpu", flash_attention, Promote::Arithmetic);
}

}  // namespace onnxport
