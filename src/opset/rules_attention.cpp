// Attention, and the rotation of its queries and keys.
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

Val with_heads(Rewrite& n, size_t input, const std::string& count) {
  const Val x = n.input(input);
  return x.rank() == 3 ? split_heads(x, n.integer(count)) : x;
}

/// Whether the mask is known to have an entry for each key.
bool mask_is_whole(Rewrite& n) {
  if (!n.operand(3)) return true;
  if (n.input(3).rank() == 0) return false;
  const auto length = [&](size_t i) {
    return n.input(i) ? n.node.inputs[i]->type.shape.at(n.input(i).rank() - 2) : Dim(0);
  };
  return n.holds(eq(n.node.inputs[3]->type.shape.back(), length(1) + length(4)));
}

/// A short mask is broadcast in opset 23, and padded from opset 24 on.
Vals same_mask(Rewrite& n) {
  need(mask_is_whole(n), "its mask may be shorter than its keys");
  return {};
}

/// Which keys a query may see for their positions alone; empty if all.
Val visible_keys(Rewrite& n, Dim queries, Dim keys) {
  const Val lengths = n.operand(6) ? along(n.input(6), 0, 4) : Val();
  const Val key = arange(keys), row = unsqueeze(arange(queries), 1);
  const Val query = n.operand(4) ? row + n.input(4).dim(2)
                    : lengths    ? row + (lengths - queries)
                                 : row;
  const int64_t left = n.attribute<int64_t>("left_window_size", -1);
  const int64_t right =
      n.integer("is_causal") != 0 ? 0 : n.attribute<int64_t>("right_window_size", -1);
  Val visible = lengths ? key < lengths : Val();
  const auto only = [&](Val flags) { visible = visible ? visible & flags : flags; };
  if (left >= 0) only(key >= query - left);
  if (right >= 0) only(key <= query + right);
  return visible;
}

/// What is added to the scores; empty if nothing is.
Val bias_of(Rewrite& n, Dim queries, Dim keys, DType dtype) {
  Val bias = n.input(3);
  if (bias)
    bias = with_rank(
        bias.dtype() == DType::Bool ? where(bias, scalar(0, dtype), -kInfinity) : cast(bias, dtype),
        1);
  if (bias && n.node.opset >= 24 && !mask_is_whole(n))
    bias = padded(bias, with(Dims(2 * bias.rank(), 0), -1, keys - bias.dim(-1)), -kInfinity);
  const Val visible = visible_keys(n, queries, keys);
  return visible ? where(visible, bias ? bias : scalar(0, dtype), -kInfinity) : bias;
}

Vals attention(Rewrite& n) {
  const Val query = with_heads(n, 0, "q_num_heads");
  const auto present = [&](size_t now, size_t past) {
    const Val x = with_heads(n, now, "kv_num_heads");
    return n.operand(past) ? concat({n.input(past), x}, 2) : x;
  };
  const Val key = present(1, 4), value = present(2, 5);
  const DType dtype = query.dtype();
  const Expr scale =
      n.has("scale") ? Expr::real(n.number("scale")) : true_div(1, call("sqrt", query.dim(3)));

  // The scores after each stage, as `qk_matmul_output_mode` numbers them.
  Vals stages = {op("MatMul", {query * scale, transpose(repeat_heads(key, query.dim(1)), 2, 3)})};
  const double cap = n.number("softcap");
  stages.push_back(cap != 0 ? op("Tanh", {stages[0] / cap}) * cap : stages[0]);
  const Val bias = bias_of(n, query.dim(2), key.dim(2), dtype);
  stages.push_back(bias ? stages[1] + bias : stages[1]);
  const auto precision =
      static_cast<DType>(n.attribute("softmax_precision", static_cast<int64_t>(dtype)));
  const Val weights = cast(op("Softmax", {cast(stages[2], precision)}, {{"axis", -1}}), dtype);

  // A query that sees no key gives 0. The first key is always there for a causal mask alone.
  const bool may_see_nothing =
      n.operand(3) || n.operand(6) || n.attribute<int64_t>("left_window_size", -1) >= 0;
  const auto seen = [&](Val x) {
    return may_see_nothing ? where(equal(reduce("ReduceMax", bias, {-1}, true), -kInfinity), 0, x)
                           : x;
  };
  stages.push_back(seen(weights));
  const Val y = seen(op("MatMul", {weights, cast(repeat_heads(value, query.dim(1)), dtype)}));
  // The batch and the heads are the query's, whatever broadcasting could make of them.
  y->type.shape = with(query.shape(), 3, value.dim(3));
  return {n.input(0).rank() == 3 ? join_heads(y) : y, key, value,
          stages.at(n.integer("qk_matmul_output_mode"))};
}

Vals rotary_embedding(Rewrite& n) {
  const Val x = with_heads(n, 0, "num_heads");
  const Dim size = x.dim(3), turned = n.integer("rotary_embedding_dim") != 0
                                          ? Dim(n.integer("rotary_embedding_dim"))
                                          : size;
  const Dim half = floor_div(turned, 2);
  const auto table = [&](size_t i) {
    return unsqueeze(n.operand(3) ? op("Gather", {n.input(i), n.input(3)}) : n.input(i), 1);
  };
  const bool interleaved = n.integer("interleaved") != 0;
  const Val a = interleaved ? slice(x, 3, 0, turned, 2) : slice(x, 3, 0, half);
  const Val b = interleaved ? slice(x, 3, 1, turned, 2) : slice(x, 3, half, turned);
  const Val real = table(1) * a - table(2) * b, imaginary = table(2) * a + table(1) * b;
  Val y = interleaved ? reshape(concat({unsqueeze(real, 4), unsqueeze(imaginary, 4)}, 4),
                                with(x.shape(), 3, turned))
                      : concat({real, imaginary}, 3);
  if (turned != size) y = concat({y, slice(x, 3, turned)}, 3);
  y->type.shape = x.shape();
  return {n.input(0).rank() == 3 ? join_heads(y) : y};
}

}  // namespace

void add_attention_rules(Rules& rules) {
  rules.up({"Attention"}, 24, same_mask);
  rules.down({"Attention"}, 24, same_mask);
  rules.formula({"Attention"}, attention);
  rules.formula({"RotaryEmbedding"}, rotary_embedding);
}

}  // namespace onnxport::opset
