// Shape rules of convolutions, pools, norms, resampling and recurrent layers.
#include <cmath>

#include "ops/inference.h"
#include "ops/shape_fault.h"

namespace onnxport {
namespace {

/// How a kernel slides along one spatial axis.
struct Window {
  Dim size;  // of the input
  Dim span;  // of the dilated kernel
  int64_t stride, before, after, extra;
};

std::vector<Window> windows_of(const Request& r, const Dims& kernel) {
  const size_t count = kernel.size();
  expect_fit(r.input(0).shape().size() == count + 2, "the kernel does not fit the input's rank");
  expect(!r.attributes.contains("output_shape"), "pads must be explicit");
  const auto list = [&](const std::string& key, size_t length, int64_t otherwise) {
    Ints values = r.attribute(key, Ints(length, otherwise));
    expect_fit(values.size() == length, fmt::format("`{}` does not fit the input's rank", key));
    return values;
  };
  const Ints strides = list("strides", count, 1), dilations = list("dilations", count, 1);
  const Ints pads = list("pads", 2 * count, 0), extras = list("output_padding", count, 0);
  return mapped(iota(0, std::ssize(kernel)), [&](int64_t i) {
    return Window{r.input(0).dim(i + 2),
                  dilations[i] * (kernel[i] - 1) + 1,
                  strides[i],
                  pads[i],
                  pads[count + i],
                  extras[i]};
  });
}

Dim floor_steps(const Window& w) {
  return floor_div(w.before + w.size + w.after - w.span, w.stride) + 1;
}

/// The last window may overhang, but must start before the padding at the end.
Dim ceil_steps(const Window& w) {
  return floor_div(w.before + w.size + min(w.after - w.span + w.stride - 1, -1), w.stride) + 1;
}

Dim transposed_size(const Window& w) {
  return (w.size - 1) * w.stride + w.span + w.extra - w.before - w.after;
}

Dims image_shape(const Request& r, Dim channels, const Dims& kernel,
                 Dim (*size_of)(const Window&)) {
  const auto padding = r.attribute<std::string>("auto_pad", "NOTSET");
  if (padding != "NOTSET") {
    const Ints dilations = r.attribute("dilations", Ints{});
    expect(size_of == floor_steps && !r.attributes.contains("pads") &&
               std::ranges::all_of(dilations, [](int64_t step) { return step == 1; }),
           "runtimes differ on these automatic pads");
    if (padding != "VALID") size_of = [](const Window& w) { return ceil_div(w.size, w.stride); };
  }
  const Dims sizes = mapped(windows_of(r, kernel), size_of);
  for (const Dim size : sizes) require(ge(size, 1));
  return Dims{r.input(0).dim(0), channels} + sizes;
}

Types conv(const Request& r) { return {{common_dtype(r), convolved(r, r.input(1))}}; }

Types conv_transpose(const Request& r) {
  const Val weight = r.input(1);
  unify(r.input(0).dim(1), weight.dim(0));
  const Dim channels = weight.dim(1) * r.attribute<int64_t>("group", 1);
  return {{common_dtype(r), image_shape(r, channels, part(weight.shape(), 2), transposed_size)}};
}

Types pool(const Request& r) {
  const Ints kernel = r.attribute("kernel_shape", Ints{});
  const auto steps = r.attribute<int64_t>("ceil_mode", 0) != 0 ? ceil_steps : floor_steps;
  const Dims shape = image_shape(r, r.input(0).dim(1), Dims(kernel.begin(), kernel.end()), steps);
  if (r.op != "MaxPool") return {{r.input(0).dtype(), shape}};
  return {{r.input(0).dtype(), shape}, {DType::Int64, shape}};
}

Types global_pool(const Request& r) {
  const Val x = r.input(0);
  expect(x.rank() > 2, "the input has no spatial axis");
  return {{x.dtype(), part(x.shape(), 0, 2) + Dims(x.rank() - 2, 1)}};
}

Types channel_norm(const Request& r) {
  for (const Val each : part(r.inputs, 1)) unify(each.shape(), {r.input(0).dim(1)});
  return {{common_dtype(r, 0, r.op == "BatchNormalization" ? 1 : 3), r.input(0).shape()}};
}

Types layer_norm(const Request& r) {
  const Val x = r.input(0);
  const int64_t axis = axis_of(r, -1);
  for (const Val each : part(r.inputs, 1))
    if (each) unify(each.shape(), part(x.shape(), axis));
  const TensorType statistic{static_cast<DType>(r.attribute<int64_t>("stash_type", 1)),
                             part(x.shape(), 0, axis) + Dims(x.rank() - axis, 1)};
  return {{common_dtype(r), x.shape()}, statistic, statistic};
}

/// Runtimes multiply in float32, which rounds nothing if the scale has few bits.
Dim scaled(Dim size, Expr scale) {
  const bool is_exact = scale.is_constant() && std::fmod(scale.number(), 1.0 / 64) == 0;
  return floor(is_exact ? size * scale : call("float32", size * scale));
}

Types resize(const Request& r) {
  expect(r.attribute<std::string>("keep_aspect_ratio_policy", "stretch") == "stretch" &&
             r.attribute<std::string>("coordinate_transformation_mode", "") != "tf_crop_and_resize",
         "sizes must be explicit");
  TensorType type = r.input(0)->type;
  const Ints axes = wrap_axes(r.attribute("axes", iota(0, r.input(0).rank())), r.input(0).rank());
  const bool by_sizes = r.input(3) && r.input(3).numel() != 0;
  const std::vector<Expr> wanted = by_sizes ? sizes_in(r.input(3)) : elements_of(r.input(2));
  expect_fit(wanted.size() == axes.size(), "each axis needs one size or scale");
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim size = by_sizes ? wanted[i] : scaled(type.shape[axes[i]], wanted[i]);
    if (size != type.shape[axes[i]]) require(ge(size, 1));
    type.shape[axes[i]] = size;
  }
  return {type};
}

Types grid_sample(const Request& r) {
  const Val x = r.input(0), grid = r.input(1);
  expect_fit(x.rank() == grid.rank(), "the grid must have the input's rank");
  unify(grid.dim(-1), x.rank() - 2);
  return {{x.dtype(), Dims{unify(x.dim(0), grid.dim(0)), x.dim(1)} + part(grid.shape(), 1, -1)}};
}

Types recurrent(const Request& r) {
  const Val x = r.input(0), input_weight = r.input(1), state_weight = r.input(2);
  expect(x.rank() == 3 && r.attribute<int64_t>("layout", 0) == 0,
         "the input must be steps, batch, features");
  unify(x.dim(2), input_weight.dim(2));
  TensorType state{common_dtype(r, 0, 4), {state_weight.dim(0), x.dim(1), state_weight.dim(2)}};
  for (const Val initial : part(r.inputs, 5, 7))
    if (initial) state.shape = unify(state.shape, initial.shape());
  const TensorType steps{state.dtype, Dims{x.dim(0)} + state.shape};
  return r.op == "LSTM" ? Types{steps, state, state} : Types{steps, state};
}

/// With heads as an axis of their own, and nothing asked for but the values.
Types attention(const Request& r) {
  expect(r.input(0).rank() == 4, "the heads must have an axis");
  return {{r.input(0).dtype(), part(r.input(0).shape(), 0, -1) + Dims{r.input(2).dim(3)}}};
}

Types roi_align(const Request& r) {
  return {{r.input(0).dtype(),
           {r.input(1).dim(0), r.input(0).dim(1), r.attribute<int64_t>("output_height", 1),
            r.attribute<int64_t>("output_width", 1)}}};
}

Types roi_pool(const Request& r) {
  const Ints cells = r.attribute("pooled_shape", Ints{});
  expect(cells.size() == 2, "`pooled_shape` must have two sizes");
  return {{common_dtype(r), {r.input(1).dim(0), r.input(0).dim(1), cells[0], cells[1]}}};
}

}  // namespace

Dims convolved(const Request& request, Val weight) {
  unify(request.input(0).dim(1), weight.dim(1) * request.attribute<int64_t>("group", 1));
  return image_shape(request, weight.dim(0), part(weight.shape(), 2), floor_steps);
}

void add_network_rules(ShapeRules& rules) {
  rules.add({"Attention"}, attention);
  rules.add({"RoiAlign"}, roi_align);
  rules.add({"MaxRoiPool"}, roi_pool);
  rules.add({"Conv", "DeformConv"}, conv);
  rules.add({"ConvTranspose"}, conv_transpose);
  rules.add({"AveragePool", "LpPool", "MaxPool"}, pool);
  rules.add({"GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool"}, global_pool);
  rules.add({"BatchNormalization", "InstanceNormalization"}, channel_norm);
  rules.add({"LayerNormalization"}, layer_norm);
  rules.add({"Resize"}, resize);
  rules.add({"GridSample"}, grid_sample);
  rules.add({"GRU", "LSTM", "RNN"}, recurrent);
}

}  // namespace onnxport
