// Convolutions, and the patches that they are made of.
#include "aten/network.h"
#include "aten/table.h"
#include "aten/window.h"

namespace onnxport {
namespace {

/// [batch, channels, kernel..., places...]
Val patches(Val x, const Windows& windows) {
  const int64_t rank = std::ssize(windows);
  x = padded(x, windows);
  Ints kernel_axes, place_axes;
  for (const int64_t i : iota(0, rank)) {
    const int64_t axis = 2 + 2 * i;
    x = take(x, axis, transpose(unpadded(windows)[i].positions(x.dim(axis)), 0, 1));
    kernel_axes.push_back(axis);
    place_axes.push_back(axis + 1);
  }
  return permute(x, Ints{0, 1} + kernel_axes + place_axes);
}

/// For what Conv cannot take: groups or steps that vary with sizes, and other element types.
Val convolve_patches(Val x, Val weight, Val bias, const Windows& windows, Dim groups) {
  require(eq(x.dim(1), groups * weight.dim(1)));
  const Val columns = patches(x, windows);
  const Dims places = part(columns.shape(), x.rank());
  const Dim depth = product(part(weight.shape(), 1));
  const Val grouped =
      op("MatMul", {reshape(weight, {groups, floor_div(weight.dim(0), groups), depth}),
                    reshape(columns, {x.dim(0), groups, depth, product(places)})});
  const Val y = reshape(grouped, Dims{x.dim(0), weight.dim(0)} + places);
  return bias ? y + along(bias, 1, y.rank()) : y;
}

Val convolve(Val x, Val weight, Val bias, Windows windows, Dim groups) {
  if (!groups.is_constant() || !is_single_precision(x) || !is_fixed(unpadded(windows)))
    return convolve_patches(x, weight, bias, windows, groups);
  if (!is_fixed(windows)) {
    x = padded(x, windows);
    windows = unpadded(windows);
  }
  Attributes attributes = attributes_of(windows);
  attributes["group"] = groups.integer();
  return op("Conv", bias ? Vals{x, weight, bias} : Vals{x, weight}, attributes);
}

/// `x` with `stride - 1` zeros between the entries along `axis`.
Val spread(Val x, int64_t axis, Dim stride) {
  if (stride == 1) return x;
  const Dims none(x.rank() - axis, 0);
  const Val blocks = pad_constant(unsqueeze(x, axis + 1), none, with(none, 0, stride - 1));
  const Dim length = x.dim(axis) * stride;
  return slice(reshape(blocks, with(x.shape(), axis, length)), axis, 0, length - stride + 1);
}

/// A transposed convolution is an ordinary one of the spread input with the mirrored kernel.
Val convolve_spread(Val x, Val weight, Val bias, Windows windows, const Dims& extra, Dim groups) {
  for (const int64_t i : iota(0, std::ssize(windows))) {
    Window& w = windows[i];
    x = spread(x, i + 2, w.stride);
    weight = take(weight, i + 2, (w.kernel - 1) - arange(w.kernel));
    w = {w.kernel, 1, w.dilation, w.span() - 1 - w.before, w.span() - 1 - w.after + extra[i]};
  }
  const Dim inputs = floor_div(weight.dim(0), groups), outputs = weight.dim(1);
  const Dims kernel = part(weight.shape(), 2);
  const Val swapped = transpose(reshape(weight, Dims{groups, inputs, outputs} + kernel), 1, 2);
  return convolve(padded(x, windows), reshape(swapped, Dims{groups * outputs, inputs} + kernel),
                  bias, unpadded(windows), groups);
}

Val convolve_transposed(Val x, Val weight, Val bias, const Windows& windows, const Dims& extra,
                        Dim groups) {
  bool is_plain = groups.is_constant() && is_single_precision(x) && is_fixed(windows);
  for (size_t i = 0; i < windows.size(); ++i)
    is_plain = is_plain && extra[i].is_constant() && lt(extra[i], windows[i].stride).is_true();
  if (!is_plain) return convolve_spread(x, weight, bias, windows, extra, groups);
  Attributes attributes = attributes_of(windows);
  attributes["group"] = groups.integer();
  if (extra != Dims(extra.size(), 0)) attributes["output_padding"] = mapped(extra, &Expr::integer);
  return op("ConvTranspose", bias ? Vals{x, weight, bias} : Vals{x, weight}, attributes);
}

Windows windows_for(Val weight, const Dims& stride, const Dims& padding, const Dims& dilation) {
  return windows_of(weight.rank() - 2, part(weight.shape(), 2), stride, padding, dilation);
}

Val conv(Val x, Val weight, Val bias, const Dims& stride, const Dims& padding, const Dims& dilation,
         Dim groups) {
  const Windows windows = windows_for(weight, stride, padding, dilation);
  return batched_like(convolve(with_rank(x, weight.rank()), weight, bias, windows, groups), x);
}

Val conv_named_padding(Val x, Val weight, Val bias, const Dims& stride, const std::string& padding,
                       const Dims& dilation, Dim groups) {
  Windows windows = windows_for(weight, stride, {0}, dilation);
  if (padding == "same") {
    for (Window& w : windows) {
      w.before = floor_div(w.span() - 1, 2);
      w.after = w.span() - 1 - w.before;
    }
  }
  return batched_like(convolve(with_rank(x, weight.rank()), weight, bias, windows, groups), x);
}

Val conv_transpose(Val x, Val weight, Val bias, const Dims& stride, const Dims& padding,
                   const Dims& output_padding, Dim groups, const Dims& dilation) {
  const Val y = convolve_transposed(with_rank(x, weight.rank()), weight, bias,
                                    windows_for(weight, stride, padding, dilation),
                                    per_axis(output_padding, weight.rank() - 2), groups);
  return batched_like(y, x);
}

Val convolution(Val x, Val weight, Val bias, const Dims& stride, const Dims& padding,
                const Dims& dilation, bool transposed, const Dims& output_padding, Dim groups) {
  return transposed
             ? conv_transpose(x, weight, bias, stride, padding, output_padding, groups, dilation)
             : conv(x, weight, bias, stride, padding, dilation, groups);
}

Val im2col(Val x, const Dims& kernel, const Dims& dilation, const Dims& padding,
           const Dims& stride) {
  const Val y = patches(with_rank(x, 4), windows_of(2, kernel, stride, padding, dilation));
  return reshape(y, part(x.shape(), 0, -3) +
                        Dims{product(part(y.shape(), 1, 4)), product(part(y.shape(), 4))});
}

/// Adds each entry of the columns to the place in the padded image that `im2col` takes it from.
Val col2im(Val x, const Dims& size, const Dims& kernel, const Dims& dilation, const Dims& padding,
           const Dims& stride) {
  const Windows windows = windows_of(2, kernel, stride, padding, dilation);
  const Window &down = windows[0], &across = windows[1];
  const Dims image = per_axis(size, 2);
  const Dim area = down.kernel * across.kernel, channels = floor_div(x.dim(-2), area);
  require(eq(x.dim(-1), down.count(image[0]) * across.count(image[1])));
  if (is_single_precision(x) && is_fixed(windows)) {
    Attributes attributes = attributes_of(windows);
    attributes.erase("kernel_shape");
    const Val y =
        op("Col2Im", {with_rank(x, 3), sizes(image), sizes(per_axis(kernel, 2))}, attributes);
    return x.rank() == 3 ? y : squeeze(y, 0);
  }
  const Dims whole = {image[0] + 2 * down.before, image[1] + 2 * across.before};
  const Dims planes = part(x.shape(), 0, -2) + Dims{channels};
  const Val values = reshape(x, planes + Dims{area * x.dim(-1)});
  const Val targets =
      flatten(patches(reshape(arange(product(whole)), Dims{1, 1} + whole), unpadded(windows)));
  const Val sums = op(
      "ScatterElements",
      {full(planes + Dims{product(whole)}, 0, x.dtype()), expand(targets, values.shape()), values},
      {{"axis", -1}, {"reduction", "add"}});
  const Dims crop = {-down.before, -across.before};
  return pad_constant(reshape(sums, planes + whole), crop, crop);
}

}  // namespace

void add_conv_lowerings(Table& table) {
  table.add("conv1d conv2d conv3d", conv, Promote::Arithmetic);
  table.add("conv1d.padding conv2d.padding conv3d.padding", conv_named_padding,
            Promote::Arithmetic);
  table.add("conv_transpose1d conv_transpose2d.input conv_transpose3d.input", conv_transpose,
            Promote::Arithmetic);
  table.add("convolution _convolution _convolution.deprecated", convolution, Promote::Arithmetic);
  table.add("im2col", im2col, Promote::Arithmetic);
  table.add("col2im", col2im, Promote::Arithmetic);
}

}  // namespace onnxport
