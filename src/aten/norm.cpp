// Normalisations.
#include "aten/network.h"
#include "aten/table.h"

namespace onnxport {
namespace {

/// A tensor with mean 0 and variance 1 over some axes, and what made it so. Half floats widen.
struct Standardized {
  Val y, mean, inverse_deviation;
};

Val mean_of(Val x, const Ints& axes) { return reduce("ReduceMean", x, axes, true); }
Val inverse_root(Val x) { return op("Reciprocal", {op("Sqrt", {x})}); }

Standardized standardized(Val x, const Ints& axes, Expr eps) {
  x = full_precision(x);
  const Val mean = mean_of(x, axes), centered = x - mean;
  const Val inverse_deviation = inverse_root(mean_of(centered * centered, axes) + eps);
  return {centered * inverse_deviation, mean, inverse_deviation};
}

Val affine(Val x, Val weight, Val bias) {
  if (weight) x = x * cast(weight, x.dtype());
  return bias ? x + cast(bias, x.dtype()) : x;
}

Val per_channel(Val vector, Val x) { return vector ? along(flatten(vector), 1, x.rank()) : vector; }
Val channel_affine(Val x, Val weight, Val bias) {
  return affine(x, per_channel(weight, x), per_channel(bias, x));
}

/// ONNX's norms need every parameter.
Val or_filled(Val parameter, const Dims& shape, int value, DType dtype) {
  return parameter ? reshape(cast(parameter, dtype), shape) : full(shape, value, dtype);
}

Ints last_axes(Val x, const Dims& shape) {
  const Ints axes = iota(x.rank() - std::ssize(shape), x.rank());
  for (size_t i = 0; i < axes.size(); ++i) require(eq(x.dim(axes[i]), shape[i]));
  return axes;
}

Val layer_norm(Val x, const Dims& shape, Val weight, Val bias, Expr eps) {
  const Ints axes = last_axes(x, shape);
  if (!eps.is_constant() || !is_single_precision(x) || !prove(ge(product(shape), 1)))
    return affine(standardized(x, axes, eps).y, weight, bias);
  Vals inputs = {x, or_filled(weight, part(x.shape(), axes.at(0)), 1, x.dtype())};
  if (bias) inputs.push_back(bias);
  return op("LayerNormalization", inputs, {{"axis", -std::ssize(axes)}, {"epsilon", eps.number()}});
}

/// The type of the statistics that a `native_` norm gives: that of its parameters.
DType statistics_type(Val x, Val parameter) { return parameter ? parameter.dtype() : x.dtype(); }

Vals native_layer_norm(Val x, const Dims& shape, Val weight, Val bias, Expr eps) {
  const Val wide = full_precision(x);
  const auto widen = [&](Val parameter) { return Operand(parameter).as(wide.dtype()); };
  const Standardized parts = standardized(x, last_axes(x, shape), eps);
  const DType dtype = statistics_type(x, weight);
  return {cast(layer_norm(wide, shape, widen(weight), widen(bias), eps), x.dtype()),
          cast(parts.mean, dtype), cast(parts.inverse_deviation, dtype)};
}

Val rms_norm(Val x, const Dims& shape, Val weight, std::optional<Expr> eps) {
  x = full_precision(x);
  const Expr least = Expr::real(x.dtype() == DType::Float64 ? 0x1p-52 : 0x1p-23);
  const Val power = mean_of(elementwise("Pow", {x, 2}), last_axes(x, shape));
  return affine(x / op("Sqrt", {power + eps.value_or(least)}), weight, {});
}

Val with_running_statistics(Val x, Val weight, Val bias, Val mean, Val variance, Expr eps) {
  // Statistics of a half tensor may be float32, and too small or large for a half.
  if (mean.dtype() != x.dtype()) x = full_precision(x);
  const auto vector = [&](Val given, int value) {
    return or_filled(given, {x.dim(1)}, value, x.dtype());
  };
  if (!eps.is_constant() || !is_single_precision(x)) {
    const Val centered = x - per_channel(vector(mean, 0), x);
    const Val y = centered * per_channel(inverse_root(vector(variance, 1) + eps), x);
    return channel_affine(y, weight, bias);
  }
  return op("BatchNormalization",
            {x, vector(weight, 1), vector(bias, 0), vector(mean, 0), vector(variance, 1)},
            {{"epsilon", eps.number()}});
}

void expect_no_update(Val running_mean, Val running_variance) {
  if (running_mean || running_variance)
    throw unsupported("a norm that updates its running statistics",
                      "call `model.eval()` before exporting");
}

Vals native_batch_norm(Val x, Val weight, Val bias, Val mean, Val variance, bool training,
                       Ignored /*momentum*/, Expr eps) {
  const DType dtype = statistics_type(x, weight ? weight : mean);
  if (!training) {
    const Val y = with_running_statistics(widened(x), weight, bias, mean, variance, eps);
    return {cast(y, x.dtype()), full({0}, 0, dtype), full({0}, 0, dtype)};
  }
  expect_no_update(mean, variance);
  const Standardized parts = standardized(x, Ints{0} + iota(2, x.rank()), eps);
  return {cast(channel_affine(parts.y, weight, bias), x.dtype()), cast(flatten(parts.mean), dtype),
          cast(flatten(parts.inverse_deviation), dtype)};
}

Val batch_norm(Val x, Val weight, Val bias, Val mean, Val variance, bool training,
               Ignored /*momentum*/, Expr eps) {
  return native_batch_norm(x, weight, bias, mean, variance, training, {}, eps)[0];
}

Vals batch_norm_no_training(Val x, Val weight, Val bias, Val mean, Val variance,
                            Ignored /*momentum*/, Expr eps) {
  return native_batch_norm(x, weight, bias, mean, variance, false, {}, eps);
}

Vals batch_norm_no_statistics(Val x, Val weight, Val bias, Ignored /*training*/,
                              Ignored /*momentum*/, Expr eps) {
  return native_batch_norm(x, weight, bias, {}, {}, true, {}, eps);
}

Val normalize_instances(Val x, Val weight, Val bias, Expr eps) {
  // ONNX Runtime crashes on an empty tensor.
  if (!eps.is_constant() || !is_single_precision(x) || x.rank() < 3 || !prove(ge(x.numel(), 1)))
    return channel_affine(standardized(x, iota(2, x.rank()), eps).y, weight, bias);
  return op(
      "InstanceNormalization",
      {x, or_filled(weight, {x.dim(1)}, 1, x.dtype()), or_filled(bias, {x.dim(1)}, 0, x.dtype())},
      {{"epsilon", eps.number()}});
}

Val instance_norm(Val x, Val weight, Val bias, Val mean, Val variance, bool use_input_statistics,
                  Ignored /*momentum*/, Expr eps) {
  if (!use_input_statistics) return batch_norm(x, weight, bias, mean, variance, false, {}, eps);
  expect_no_update(mean, variance);
  return cast(normalize_instances(widened(x), weight, bias, eps), x.dtype());
}

Val in_groups(Val x, Dim groups) {
  require(eq(floor_mod(x.dim(1), groups), 0));
  return reshape(x, {x.dim(0), groups, floor_div(x.dim(1), groups) * product(part(x.shape(), 2))});
}

Val group_norm(Val x, Dim groups, Val weight, Val bias, Expr eps) {
  const Val y = normalize_instances(in_groups(widened(x), groups), {}, {}, eps);
  return cast(channel_affine(reshape(y, x.shape()), weight, bias), x.dtype());
}

Vals native_group_norm(Val x, Val weight, Val bias, Ignored /*batch*/, Ignored /*channels*/,
                       Ignored /*area*/, Dim groups, Expr eps) {
  const Standardized parts = standardized(in_groups(x, groups), {2}, eps);
  const DType dtype = statistics_type(x, weight);
  return {group_norm(x, groups, weight, bias, eps), cast(squeeze(parts.mean, 2), dtype),
          cast(squeeze(parts.inverse_deviation, 2), dtype)};
}

Val weight_norm(Val direction, Val length, int64_t kept_axis) {
  Ints axes = iota(0, direction.rank());
  // Here -1 stands for no axis.
  if (kept_axis != -1) std::erase(axes, axis_in(direction, kept_axis));
  const Val v = full_precision(direction);
  return v * (full_precision(length) / op("Sqrt", {reduce("ReduceSum", v * v, axes, true)}));
}

}  // namespace

void add_norm_lowerings(Table& table) {
  table.add("layer_norm", layer_norm, Promote::Arithmetic);
  table.add("native_layer_norm", native_layer_norm);
  table.add("rms_norm", rms_norm, Promote::Arithmetic);
  table.add("batch_norm", batch_norm);
  table.add("native_batch_norm _native_batch_norm_legit", native_batch_norm);
  table.add("_native_batch_norm_legit_no_training", batch_norm_no_training);
  table.add("_native_batch_norm_legit.no_stats", batch_norm_no_statistics);
  table.add("instance_norm", instance_norm);
  table.add("group_norm", group_norm);
  table.add("native_group_norm", native_group_norm);
  table.add("_weight_norm", weight_norm, Promote::Arithmetic);
}

}  // namespace onnxport
