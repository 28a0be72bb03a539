// Operators that sum or search along axes, matrix products among them.
#include "aten/einsum.h"
#include "aten/numerics.h"
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

Vals older_reduction(Rewrite& n) {
  const auto axes = n.integers(1);
  if (axes && !axes->empty()) n.node.attributes.erase("noop_with_empty_axes");
  return {};
}

/// For axes that are chosen at run time, or none. Each axis becomes two, one of them of size 1, and
/// the second of each pair is reduced.
Vals reduction(Rewrite& n) {
  const bool may_skip = n.attribute<int64_t>("noop_with_empty_axes", 0) != 0;
  if (n.operand(1) ? !n.integers(1).value_or(Ints{}).empty() : !may_skip) return {};
  const Val x = n.input(0);
  const Dims axes = n.operand(1) ? axes_in(n, n.input(1), x.rank()) : Dims{};

  const bool keep_axes = n.integer("keepdims") != 0;
  if (axes.empty() && !may_skip) return {op(n.node.op, {x}, {{"keepdims", keep_axes ? 1 : 0}})};
  if (axes.empty()) return {reduce(n.node.op, unsqueeze(x, -1), {-1}, false)};
  const Val chosen =
      reduce("ReduceMax",
             cast(equal(unsqueeze(sizes(axes), 1), ints(iota(0, x.rank()))), DType::Float32), {0},
             false) > 0;
  const Val shape = sizes(x.shape());
  const Val pairs =
      concat({unsqueeze(where(chosen, 1, shape), 1), unsqueeze(where(chosen, shape, 1), 1)}, 1);
  const Val apart =
      n.opaque("Reshape", {x, flatten(pairs)}, {{"allowzero", 1}}, x.dtype(), 2 * x.rank());
  const Val y = reduce(n.node.op, apart,
                       mapped(iota(0, x.rank()), [](int64_t i) { return 2 * i + 1; }), false);
  if (keep_axes) return {y};
  const int64_t rank = x.rank() - std::ssize(axes);
  const Val rest = typed("Compress", {shape, ~chosen}, {}, {DType::Int64, {rank}});
  return {n.opaque("Reshape", {y, rest}, {{"allowzero", 1}}, x.dtype(), rank)};
}

Vals older_arg_extreme(Rewrite& n) {
  if (n.integer("select_last_index") == 0) return {};
  const Val x = n.input(0);
  const int64_t axis = from_front(n.integer("axis"), x.rank());
  return {
      x.dim(axis) - 1 -
      op(n.node.op, {reversed(x, axis)}, {{"axis", axis}, {"keepdims", n.integer("keepdims")}})};
}

Vals older_top_k(Rewrite& n) {
  n.node.attributes.erase("sorted");
  if (n.integer("axis") < -1)
    n.node.attributes["axis"] = from_front(n.integer("axis"), n.input(0).rank());
  if (n.integer("largest") != 0) return {};
  need(is_float(n.any_rank(0).dtype()), "it takes the smallest of integers");
  n.node.attributes.erase("largest");
  const Vals top = n.again({-n.any_rank(0), n.operand(1)});
  top[0]->type.dtype = n.any_rank(0).dtype();
  return {-top[0], top[1]};
}

Vals cumulative(Rewrite& n) {
  const bool is_sum = n.node.op == "CumSum";
  const Val given = n.input(0);
  const Dim axis = axes_in(n, n.input(1), given.rank()).at(0);
  // The axes before the chosen one, itself, and those after it.
  Dims blocks = {1, 1, 1};
  for (const int64_t i : iota(0, given.rank()))
    for (const auto& [block, is_in] :
         {std::pair(0, lt(i, axis)), {1, eq(i, axis)}, {2, gt(i, axis)}})
      blocks[block] = blocks[block] * select(is_in, given.dim(i), 1);
  Val x = n.opaque("Reshape", {widened(full_precision(given)), sizes(blocks)}, {{"allowzero", 1}},
                   widened(full_precision(given)).dtype(), 3);
  if (axis.is_constant()) x->type.shape = blocks;
  if (n.integer("reverse") != 0) x = reversed(x, 1);
  if (n.integer("exclusive") != 0)
    x = slice(concat({full(with(x.shape(), 1, 1), is_sum ? 0 : 1, x.dtype()), x}, 1), 1, 0, -1);
  x = running(n, is_sum ? "Add" : "Mul", x, 1);
  if (n.integer("reverse") != 0) x = reversed(x, 1);
  return {typed("Reshape", {cast(x, given.dtype()), sizes(given.shape())}, {{"allowzero", 1}},
                given->type)};
}

Vals sum_of_products(Rewrite& n) {
  const auto inputs =
      mapped(iota(0, std::ssize(n.node.inputs)), [&](int64_t i) { return n.input(i); });
  return {einsum(n.text("equation"), inputs, {})};
}

Vals gemm_with_bias(Rewrite& n) {
  if (n.operand(2)) return {};
  return n.with_inputs({n.operand(0), n.operand(1), scalar(0, n.any_rank(0).dtype())});
}

/// Opset 29 takes any rank for the first factor, and a bias times 0 is no bias.
Vals older_gemm(Rewrite& n) {
  if (n.predates(29)) return {};
  const Val a = n.input(0), b = n.input(1), bias = n.number("beta") != 0 ? n.input(2) : Val();
  if (a.rank() == 2) return n.with_inputs({a, b, bias});
  const auto factor = [&](Val x, const char* key) {
    return n.integer(key) != 0 && x.rank() > 1 ? transpose(x, -1, -2) : x;
  };
  need(is_float(a.dtype()), "it multiplies integers that are not a matrix");
  const Val y = op("MatMul", {factor(a, "transA"), factor(b, "transB")}) * n.number("alpha");
  return {bias ? y + bias * n.number("beta") : y};
}

/// The loss for `scores` that are logarithms of probabilities.
Val likelihood_loss(Rewrite& n, Val scores) {
  const Val labels = cast(n.input(1), DType::Int64);
  const Val is_ignored = n.has("ignore_index") ? equal(labels, n.integer("ignore_index")) : Val();
  const auto kept = [&](Val x) { return is_ignored ? where(is_ignored, 0, x) : x; };
  const Val weights = n.operand(2) ? op("Gather", {n.input(2), kept(labels)}) : Val();
  const Val picked =
      -squeeze(op("GatherElements", {scores, unsqueeze(kept(labels), 1)}, {{"axis", 1}}), 1);
  const Val loss = kept(weights ? picked * weights : picked);
  const auto total = [](const char* name, Val x) { return op(name, {x}, {{"keepdims", 0}}); };
  if (n.text("reduction") == "none") return loss;
  if (n.text("reduction") == "sum") return total("ReduceSum", loss);
  if (!weights && !is_ignored) return total("ReduceMean", loss);
  return total("ReduceSum", loss) /
         total("ReduceSum", weights ? kept(weights) : cast(~is_ignored, loss.dtype()));
}

Vals negative_log_likelihood(Rewrite& n) { return {likelihood_loss(n, n.input(0))}; }

Vals cross_entropy(Rewrite& n) {
  const Val scores = op("LogSoftmax", {n.input(0)}, {{"axis", 1}});
  return {likelihood_loss(n, scores), scores};
}

}  // namespace

void add_reduction_rules(Rules& rules) {
  rules.down({"ReduceSum"}, 13, older_reduction);
  rules.down(kLateReductions, 18, older_reduction);
  rules.formula(kReductions, reduction);
  rules.down({"ArgMax", "ArgMin"}, 12, older_arg_extreme);
  rules.formula({"ArgMax", "ArgMin"}, older_arg_extreme);
  rules.down({"TopK"}, 11, older_top_k);
  rules.formula({"CumProd", "CumSum"}, cumulative);
  rules.formula({"Einsum"}, sum_of_products);
  rules.down({"Gemm"}, 11, gemm_with_bias);
  rules.down({"Gemm"}, 29, older_gemm);
  rules.formula({"NegativeLogLikelihoodLoss"}, negative_log_likelihood);
  rules.formula({"SoftmaxCrossEntropyLoss"}, cross_entropy);
}

}  // namespace onnxport::opset
