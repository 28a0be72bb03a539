// Loss functions, which models also use as distances and scores.
#include <numbers>

#include "aten/complex_calls.h"
#include "aten/movement.h"
#include "aten/numerics.h"
#include "aten/table.h"

namespace onnxport {
namespace {

/// Numbered as in PyTorch.
enum Reduction : uint8_t { kNone, kMean, kSum };

Val total(Val x) { return reduce("ReduceSum", full_precision(x), iota(0, x.rank()), false); }

Val reduced(Val losses, int64_t reduction) {
  if (reduction == kNone) return losses;
  return reduction == kSum ? total(losses) : total(losses) / losses.numel();
}

Val weighted(Val losses, Val weight) { return weight ? losses * weight : losses; }

Val mse(Val x, Val y, int64_t reduction) { return reduced((x - y) * (x - y), reduction); }
Val l1(Val x, Val y, int64_t reduction) { return reduced(op("Abs", {x - y}), reduction); }

Val smooth_l1(Val x, Val y, int64_t reduction, double beta) {
  const Val gap = op("Abs", {x - y});
  return reduced(where(gap < beta, 0.5 * gap * gap / beta, gap - 0.5 * beta), reduction);
}
Val huber(Val x, Val y, int64_t reduction, double delta) {
  return smooth_l1(x, y, reduction, delta) * delta;
}

Val binary_cross_entropy(Val p, Val target, Val weight, int64_t reduction) {
  const Val if_true = maximum(op("Log", {p}), -100), if_false = maximum(log_one_plus(-p), -100);
  return reduced(weighted((target - 1) * if_false - target * if_true, weight), reduction);
}

Val binary_cross_entropy_of_logits(Val x, Val target, Val weight, Val true_weight,
                                   int64_t reduction) {
  Val surprise = log_add_exp(-x, scalar(0, x.dtype()));
  if (true_weight) surprise = surprise * ((true_weight - 1) * target + 1);
  return reduced(weighted((1 - target) * x + surprise, weight), reduction);
}

Val soft_margin(Val x, Val sign, int64_t reduction) {
  return reduced(log_one_plus(op("Exp", {-x * sign})), reduction);
}

Val margin_ranking(Val a, Val b, Val sign, double margin, int64_t reduction) {
  return reduced(maximum(margin - sign * (a - b), 0), reduction);
}

Val hinge_embedding(Val x, Val sign, double margin, int64_t reduction) {
  return reduced(where(equal(sign, 1), 0, maximum(margin - x, 0)) + where(equal(sign, -1), 0, x),
                 reduction);
}

Val cosine_embedding(Val a, Val b, Unpromoted sign, double margin, int64_t reduction) {
  const auto dot = [](Val x, Val y) { return reduce("ReduceSum", x * y, {x.rank() - 1}, false); };
  const Val cosine = dot(a, b) / op("Sqrt", {(dot(a, a) + 1e-12) * (dot(b, b) + 1e-12)});
  const Val side = cast(sign, cosine.dtype());
  const Val apart = where(equal(side, -1), maximum(cosine - margin, 0), 0);
  return reduced(where(equal(side, 1), 1 - cosine, apart), reduction);
}

Val triplet_margin(Val anchor, Val near, Val far, double margin, double order, double nudge,
                   bool swap, int64_t reduction) {
  const auto distance = [&](Val a, Val b) {
    return lowered(
        "linalg_vector_norm",
        {{a - b + nudge}, {Expr::real(order)}, {std::vector<Arg>{{Expr(-1)}}}, {Expr(0)}});
  };
  const Val gap =
      swap ? minimum(distance(anchor, far), distance(near, far)) : distance(anchor, far);
  return reduced(maximum(margin + distance(anchor, near) - gap, 0), reduction);
}

Val poisson(Val x, Val count, bool is_logarithm, bool with_stirling, double nudge,
            int64_t reduction) {
  const Val losses = is_logarithm ? op("Exp", {x}) - count * x : x - count * op("Log", {x + nudge});
  if (!with_stirling) return reduced(losses, reduction);
  const Val log_factorial =
      count * op("Log", {count}) - count + 0.5 * op("Log", {2 * std::numbers::pi * count});
  return reduced(losses + where(count <= 1, 0, log_factorial), reduction);
}

Val kl_div(Val log_q, Val target, int64_t reduction, bool is_logarithm) {
  if (is_logarithm) return reduced(op("Exp", {target}) * (target - log_q), reduction);
  return reduced(where(equal(target, 0), 0, target * op("Log", {target})) - target * log_q,
                 reduction);
}

int64_t class_axis(Val x) { return x.rank() > 1 ? 1 : 0; }

/// `smoothing` is the share of each target that is spread over all classes.
Val class_loss(Val log_p, Val target, Val weight, int64_t reduction, int64_t ignored,
               double smoothing) {
  const int64_t axis = class_axis(log_p);
  target = reshape(cast(target, DType::Int64),
                   part(log_p.shape(), 0, axis) + part(log_p.shape(), axis + 1));
  const Val skipped = equal(target, ignored), chosen = where(skipped, 0, target);
  if (weight) log_p = log_p * along(weight, axis, log_p.rank());
  Val score =
      squeeze(op("GatherElements", {log_p, unsqueeze(chosen, axis)}, {{"axis", axis}}), axis);
  if (smoothing > 0)
    score = (1 - smoothing) * score + smoothing * reduce("ReduceMean", log_p, {axis}, false);
  const Val losses = where(skipped, 0, -score);
  if (reduction != kMean) return reduced(losses, reduction);
  const Val counted = cast(~skipped, log_p.dtype());
  return total(losses) / total(weight ? counted * gather(weight, 0, chosen) : counted);
}

Val nll(Val log_p, Unpromoted target, Val weight, int64_t reduction, int64_t ignored) {
  return class_loss(log_p, target, weight, reduction, ignored, 0);
}

Val cross_entropy(Val x, Unpromoted target, Val weight, int64_t reduction, int64_t ignored,
                  double smoothing) {
  const int64_t axis = class_axis(x);
  const Val log_p = op("LogSoftmax", {x}, {{"axis", axis}});
  if (!is_float(target.dtype()))
    return class_loss(log_p, target, weight, reduction, ignored, smoothing);
  Val share = cast(target, x.dtype());
  if (smoothing > 0) share = share * (1 - smoothing) + true_div(Expr::real(smoothing), x.dim(axis));
  if (weight) share = share * along(weight, axis, x.rank());
  const Val losses = -reduce("ReduceSum", log_p * share, {axis}, false);
  // The mean over no classes is NaN.
  if (reduction == kMean) return total(losses) / facts().simplify(min(losses.numel(), x.numel()));
  return reduced(losses, reduction);
}

}  // namespace

void add_loss_lowerings(Table& table) {
  table.add("mse_loss", mse, Promote::Arithmetic);
  table.add("l1_loss", l1, Promote::Arithmetic);
  table.add("smooth_l1_loss", smooth_l1, Promote::Arithmetic);
  table.add("huber_loss", huber, Promote::Arithmetic);
  table.add("binary_cross_entropy", binary_cross_entropy, Promote::Arithmetic);
  table.add("binary_cross_entropy_with_logits", binary_cross_entropy_of_logits,
            Promote::Arithmetic);
  table.add("nll_loss nll_loss2d nll_loss_nd", nll, Promote::Arithmetic);
  table.add("cross_entropy_loss", cross_entropy, Promote::Arithmetic);
  table.add("soft_margin_loss", soft_margin, Promote::Arithmetic);
  table.add("margin_ranking_loss", margin_ranking, Promote::Arithmetic);
  table.add("hinge_embedding_loss", hinge_embedding, Promote::Arithmetic);
  table.add("cosine_embedding_loss", cosine_embedding, Promote::Arithmetic);
  table.add("triplet_margin_loss", triplet_margin, Promote::Arithmetic);
  table.add("poisson_nll_loss", poisson, Promote::Arithmetic);
  table.add("kl_div", kl_div, Promote::Arithmetic);
}

}  // namespace onnxport
