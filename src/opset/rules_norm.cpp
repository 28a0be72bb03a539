// Normalisations.
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

Val mean_of(Val x, const Ints& axes) { return reduce("ReduceMean", x, axes, true); }

/// The first input in the type in which the node takes its statistics.
Val stashed(Rewrite& n, Val x) {
  const auto stash = static_cast<DType>(n.attribute<int64_t>("stash_type", 1));
  // Runtimes do not narrow float64, and staying wider is closer to the true result.
  return x.dtype() == DType::Float64 ? x : cast(x, stash);
}

/// The axes from `axis` on, counted so that the rank need not be known where `axis` is negative.
Ints trailing_axes(Rewrite& n) {
  const int64_t axis = n.integer("axis");
  need(axis >= -kMostElements, "its axis is out of range");
  return axis < 0 ? iota(axis, 0) : iota(axis, n.input(0).rank());
}

Val trailing_mean(Rewrite& n, Val x) {
  if (x->type.ranked) return mean_of(x, trailing_axes(n));
  return n.opaque("ReduceMean", {x, ints(trailing_axes(n))}, {}, x.dtype());
}

Vals layer_norm(Rewrite& n) {
  const Val x = stashed(n, n.any_rank(0)), mean = trailing_mean(n, x), centred = x - mean;
  const Val deviation = op("Sqrt", {trailing_mean(n, centred * centred) + n.number("epsilon")});
  const Val y = cast(centred / deviation, n.any_rank(0).dtype()) * n.any_rank(1);
  const auto stash = static_cast<DType>(n.integer("stash_type"));
  return {n.operand(2) ? y + n.any_rank(2) : y, cast(mean, stash),
          cast(op("Reciprocal", {deviation}), stash)};
}

Vals rms_norm(Rewrite& n) {
  const Val x = stashed(n, n.any_rank(0)), scale = n.any_rank(1);
  const Val y = x / op("Sqrt", {trailing_mean(n, x * x) + n.number("epsilon")});
  return {cast(cast(y, n.any_rank(0).dtype()), scale.dtype()) * scale};
}

/// Scale and bias were given for each group, and from opset 21 on are for each channel.
Vals group_norm_changed(Rewrite& /*n*/) { refuse("its scale and bias changed their meaning"); }

Vals group_norm(Rewrite& n) {
  const Val x = n.input(0);
  const int64_t groups = n.integer("num_groups");
  need(groups > 0, "it has no groups");
  const Dim each = floor_div(x.dim(1), groups) * product(part(x.shape(), 2));
  const Val rows = reshape(stashed(n, x), {x.dim(0), groups, each}),
            centred = rows - mean_of(rows, {2});
  const Val normal = cast(
      centred / op("Sqrt", {mean_of(centred * centred, {2}) + n.number("epsilon")}), x.dtype());
  const auto scaled = [&](Val y) {
    return y * along(n.input(1), 1, y.rank()) + along(n.input(2), 1, y.rank());
  };
  return {n.node.opset < 21 ? reshape(scaled(normal), x.shape())
                            : scaled(reshape(normal, x.shape()))};
}

/// The statistics that training gave out before opset 14 are not all defined.
Vals inference_only(Rewrite& n) {
  for (size_t i = 1; i < n.node.outputs.size(); ++i) need(!n.wants(i), "it is in training mode");
  n.node.outputs.resize(1);
  return {};
}

Vals batch_norm(Rewrite& n) {
  const Val x = full_precision(n.input(0));
  const auto parameter = [&](size_t i) {
    const Val p = cast(n.input(i), x.dtype());
    return p.rank() == 1 && x.rank() > 1 ? along(p, 1, x.rank()) : p;
  };
  const bool trains = n.attribute<int64_t>("training_mode", 0) != 0;
  Ints axes = iota(0, x.rank());
  std::erase(axes, 1);
  const Val mean = trains ? mean_of(x, axes) : parameter(3), centred = x - mean;
  const Val variance = trains ? mean_of(centred * centred, axes) : parameter(4);
  const Val y =
      centred / op("Sqrt", {variance + n.number("epsilon")}) * parameter(1) + parameter(2);
  if (!trains) return {cast(y, n.input(0).dtype())};
  const auto updated = [&](size_t i, Val now) {
    const double momentum = n.number("momentum");
    return n.input(i) * momentum + cast(flatten(now), n.input(i).dtype()) * (1 - momentum);
  };
  return {cast(y, n.input(0).dtype()), updated(3, mean), updated(4, variance)};
}

Vals mean_variance_norm(Rewrite& n) {
  const Val x = full_precision(n.input(0));
  const Ints axes = n.list("axes").empty() ? iota(0, x.rank()) : n.list("axes");
  const Val centred = x - mean_of(x, axes);
  const Val deviation = op("Sqrt", {mean_of(centred * centred, axes)});
  return {cast(centred / (deviation + n.attribute("epsilon", 1e-9)), n.input(0).dtype())};
}

/// Its variance was the difference of two means, which can lose every digit.
Vals older_mean_variance_norm(Rewrite& n) {
  return n.predates(29) ? Vals{} : mean_variance_norm(n);
}

}  // namespace

void add_norm_rules(Rules& rules) {
  rules.formula({"LayerNormalization"}, layer_norm);
  rules.formula({"RMSNormalization"}, rms_norm);
  rules.up({"GroupNormalization"}, 21, group_norm_changed);
  rules.down({"GroupNormalization"}, 21, group_norm_changed);
  rules.formula({"GroupNormalization"}, group_norm);
  rules.up({"BatchNormalization"}, 14, inference_only);
  rules.down({"BatchNormalization"}, 14, inference_only);
  rules.formula({"BatchNormalization"}, batch_norm);
  rules.down({"MeanVarianceNormalization"}, 29, older_mean_variance_norm);
  rules.formula({"MeanVarianceNormalization"}, mean_variance_norm);
}

}  // namespace onnxport::opset
