#include "aten/window.h"

#include "aten/network.h"

namespace onnxport {

Dim Window::count(Dim size) const {
  require(ge(before + size + after, span()));
  return floor_div(before + size + after - span(), stride) + 1;
}

Val Window::positions(Dim size) const {
  return unsqueeze(arange(count(size)) * stride, 1) + arange(kernel) * dilation;
}

Windows windows_of(int64_t rank, const Dims& kernel, const Dims& stride, const Dims& padding,
                   const Dims& dilation) {
  return mapped(iota(0, rank), [&](int64_t axis) {
    const auto of = [&](const Dims& list) { return per_axis(list, rank)[axis]; };
    require(ge(of(kernel), 1) & ge(of(stride), 1) & ge(of(dilation), 1) & ge(of(padding), 0));
    return Window{of(kernel), of(stride), of(dilation), of(padding), of(padding)};
  });
}

bool is_fixed(const Windows& windows) {
  return std::ranges::all_of(windows, [](const Window& w) {
    return std::ranges::all_of(Dims{w.stride, w.dilation, w.before, w.after}, &Expr::is_constant);
  });
}

Attributes attributes_of(const Windows& windows) {
  const auto list = [&](Dim Window::* member) {
    return mapped(mapped(windows, member), &Expr::integer);
  };
  Attributes attributes = {{"strides", list(&Window::stride)},
                           {"pads", list(&Window::before) + list(&Window::after)}};
  if (std::ranges::all_of(windows, &Expr::is_constant, &Window::kernel))
    attributes["kernel_shape"] = list(&Window::kernel);
  if (list(&Window::dilation) != Ints(windows.size(), 1))
    attributes["dilations"] = list(&Window::dilation);
  return attributes;
}

Val padded(Val x, const Windows& windows) {
  return pad_constant(x, mapped(windows, &Window::before), mapped(windows, &Window::after));
}

Windows unpadded(Windows windows) {
  for (Window& w : windows) w.before = w.after = 0;
  return windows;
}

}  // namespace onnxport
