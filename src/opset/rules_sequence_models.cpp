// Operators that carry a state along a sequence, and control flow.
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

Vals batch_second(Rewrite& n) {
  if (n.integer("layout") == 0) return {};
  n.node.attributes.erase("layout");
  Vals inputs = n.operands();
  for (const size_t i : {0, 5, 6})
    if (n.operand(i)) inputs[i] = transpose(n.input(i), 0, 1);
  Vals results = n.again(inputs);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] =
        n.opaque("Transpose", {results[i]}, {{"perm", i == 0 ? Ints{2, 0, 1, 3} : Ints{1, 0, 2}}},
                 n.input(0).dtype());
  return results;
}

Vals causal_conv(Rewrite& n) {
  const Val x = full_precision(n.input(0)), weight = full_precision(n.input(1));
  need(weight.dim(0).is_constant(), "the number of its channels is not known");
  const int64_t dilation = n.attribute<int64_t>("dilation", 1);
  const Dim history = (weight.dim(2) - 1) * dilation;
  const Val past =
      n.operand(3) ? full_precision(n.input(3)) : full(with(x.shape(), 2, history), 0, x.dtype());
  const Val whole = concat({past, x}, 2);
  const Val y = typed(
      "Conv", Vals{whole, weight} + (n.operand(2) ? Vals{full_precision(n.input(2))} : Vals{}),
      {{"group", weight.dim(0).integer()}, {"dilations", Ints{dilation}}}, x->type);
  const DType dtype = n.input(0).dtype();
  return {cast(n.text("activation") == "none" ? y : y * op("Sigmoid", {y}), dtype),
          cast(slice(whole, 2, x.dim(2)), dtype)};
}

Vals linear_attention(Rewrite& n) {
  need(n.attribute<int64_t>("v_num_heads", 0) == 0, "its values have heads of their own");
  const int64_t heads = n.integer("kv_num_heads"), query_heads = n.integer("q_num_heads");
  const auto apart = [&](size_t i, int64_t count) {
    need(static_cast<bool>(n.operand(i)), "it lacks an input that its rule needs");
    return split_heads(cast(n.input(i), DType::Float32), count);
  };
  const Val query = apart(0, query_heads), key = apart(1, heads), value = apart(2, heads);
  const std::string rule = n.text("update_rule");
  const Val decay = rule.starts_with("gated") ? op("Exp", {apart(4, heads)}) : Val();
  const bool has_rate = rule.ends_with("delta");
  need(!has_rate || n.operand(5), "it lacks an input that its rule needs");
  const Val rate =
      has_rate ? unsqueeze(transpose(cast(n.input(5), DType::Float32), 1, 2), 3) : Val();
  const Dims state_shape = {query.dim(0), heads, key.dim(3), value.dim(3)};
  const Val initial =
      n.operand(3) ? cast(n.input(3), DType::Float32) : full(state_shape, 0, DType::Float32);

  const Vals results = n.loop(query.dim(2), {initial}, [&](Val time, const Vals& carried) -> Vals {
    const auto now = [&](Val x) { return op("Gather", {x, time}, {{"axis", 2}}); };
    const auto row = [&](Val x) { return unsqueeze(now(x), 2); };
    const auto column = [&](Val x) { return unsqueeze(now(x), 3); };
    const Val kept = decay ? carried[0] * column(decay) : carried[0];
    const Val news = rate ? (row(value) - op("MatMul", {row(key), kept})) * row(rate) : row(value);
    const Val state = kept + column(key) * news;
    state->type.shape = state_shape;
    const Val y = squeeze(op("MatMul", {row(query), repeat_heads(state, query_heads)}), 2);
    return {scalar(1, DType::Bool), state, y};
  });
  const Expr scale = n.number("scale") != 0 ? Expr::real(n.number("scale"))
                                            : true_div(1, call("sqrt", key.dim(3)));
  const Val y = reshape(transpose(results[1], 0, 1),
                        {query.dim(0), query.dim(2), query_heads * value.dim(3)});
  return {cast(y * scale, n.input(0).dtype()),
          cast(results[0], n.input(n.operand(3) ? 3 : 0).dtype())};
}

Vals older_if(Rewrite& n) {
  if (n.predates(11)) return {};
  const auto &yes = n.node.bodies.at("then_branch").outputs,
             &no = n.node.bodies.at("else_branch").outputs;
  const auto is_alike = [](const Value* a, const Value* b) {
    return a->type.ranked && a->type == b->type;
  };
  need(std::ranges::equal(yes, no, is_alike), "its branches may give different shapes");
  return {};
}

Vals scan_changed(Rewrite& /*n*/) { refuse("Scan has a batch axis in opset 8 only"); }

}  // namespace

void add_sequence_model_rules(Rules& rules) {
  rules.down({"GRU", "LSTM", "RNN"}, 14, batch_second);
  rules.formula({"CausalConvWithState"}, causal_conv);
  rules.formula({"LinearAttention"}, linear_attention);
  rules.down({"If"}, 11, older_if);
  rules.up({"Scan"}, 9, scan_changed);
  rules.down({"Scan"}, 9, scan_changed);
}

}  // namespace onnxport::opset
