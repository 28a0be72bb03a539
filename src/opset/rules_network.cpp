// Pooling, dropout and regions of interest.
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

struct Window {
  explicit Window(const Rewrite& n)
      : kernel(n.list("kernel_shape")),
        rank(std::ssize(kernel)),
        strides(n.attribute("strides", Ints(rank, 1))),
        dilations(n.attribute("dilations", Ints(rank, 1))),
        pads(n.attribute("pads", Ints(2 * rank, 0))),
        rounds_up(n.attribute<int64_t>("ceil_mode", 0) != 0),
        pads_itself(n.text("auto_pad").starts_with("SAME")) {}

  int64_t span(int64_t axis) const { return (kernel[axis] - 1) * dilations.at(axis) + 1; }

  /// The pads with which rounding down gives the same windows. None starts in the padding.
  Ints pads_rounded_down() const {
    Ints more = pads;
    for (int64_t axis = 0; axis < rank && rounds_up; ++axis)
      more.at(rank + axis) = std::min(pads.at(rank + axis) + strides.at(axis) - 1, span(axis) - 1);
    return more;
  }

  Ints kernel;
  int64_t rank;
  Ints strides, dilations, pads;
  bool rounds_up, pads_itself;
};

/// Gives up `ceil_mode` for more padding, unless that would be counted or be refused by runtimes.
bool round_down(Rewrite& n, const Window& window) {
  const Ints pads = window.pads_rounded_down();
  const bool counts_pads = n.attribute<int64_t>("count_include_pad", 0) != 0 && pads != window.pads;
  if (counts_pads && window.pads != Ints(2 * window.rank, 0)) return false;
  for (const int64_t axis : iota(0, window.rank))
    if (pads.at(window.rank + axis) >= window.kernel[axis]) return false;
  if (counts_pads) n.node.attributes.erase("count_include_pad");
  n.node.attributes.erase("ceil_mode");
  if (window.pads_itself) return true;
  n.node.attributes.erase("auto_pad");
  n.node.attributes["pads"] = pads;
  return true;
}

/// Before opset 22, ONNX counts a last window that starts in the padding, and runtimes may not.
Vals no_window_in_padding(Rewrite& n) {
  const Window window(n);
  if (n.predates(22) || !window.rounds_up) return {};
  for (const int64_t axis : iota(0, window.rank))
    if (window.pads.at(window.rank + axis) + window.strides.at(axis) > window.span(axis)) {
      need(round_down(n, window), "its last window may start in the padding");
      break;
    }
  return {};
}

Vals without_dilations(Rewrite& n) {
  const Window window(n);
  if (window.dilations == Ints(window.rank, 1)) n.node.attributes.erase("dilations");
  return {};
}

Vals plain_window(Rewrite& n) {
  if (const Window window(n); window.rounds_up) round_down(n, window);
  return without_dilations(n);
}

/// The sum over each window, as a convolution with ones.
Val window_sums(Val x, const Window& window, const Ints& pads) {
  const Dims space = part(x.shape(), 2);
  const Val ones =
      full(Dims{1, 1} + Dims(window.kernel.begin(), window.kernel.end()), 1, x.dtype());
  const Val sums =
      op("Conv", {reshape(x, Dims{x.dim(0) * x.dim(1), 1} + space), ones},
         {{"strides", window.strides}, {"dilations", window.dilations}, {"pads", pads}});
  return reshape(sums, part(x.shape(), 0, 2) + part(sums.shape(), 2));
}

Vals pool_by_conv(Rewrite& n) {
  const Window window(n);
  need(!window.pads_itself, "it has both `auto_pad` and dilations");
  const Val x = n.input(0);
  const Ints pads = window.pads_rounded_down();
  if (n.node.op == "LpPool") {
    const auto p = static_cast<double>(n.integer("p"));
    const Val sums = window_sums(elementwise("Pow", {op("Abs", {x}), p}), window, pads);
    return {elementwise("Pow", {sums, 1 / p})};
  }
  Dims counted = Dims{1, 1} + part(x.shape(), 2);
  Ints uncounted = pads;
  for (int64_t i = 0; i < 2 * window.rank && n.integer("count_include_pad") != 0; ++i) {
    counted.at(2 + i % window.rank) = counted.at(2 + i % window.rank) + window.pads.at(i);
    uncounted[i] -= window.pads[i];
  }
  return {window_sums(x, window, pads) /
          window_sums(full(counted, 1, x.dtype()), window, uncounted)};
}

Vals pool_rounded_down(Rewrite& n) {
  const Window window(n);
  return n.has_limits() && window.rounds_up && round_down(n, window) ? n.again(n.operands())
                                                                     : Vals{};
}

/// The largest of a box is found one axis at a time, with a slice for each position in the window.
Vals max_pool_by_slices(Rewrite& n) {
  const Window window(n);
  Val y = n.input(0);
  if (!n.has_limits() || window.pads_itself || n.wants(1)) return {};
  const DType dtype = y.dtype();
  const Ints pads = window.pads_rounded_down();
  const auto of_all_axes = [&](int64_t first) {
    return Dims{0, 0} + Dims(pads.begin() + first, pads.begin() + first + window.rank);
  };
  need(std::ssize(pads) == 2 * window.rank, "it has the wrong number of pads");
  y = padded(cast(y, is_float(dtype) ? dtype : DType::Float32),
             of_all_axes(0) + of_all_axes(window.rank), -kInfinity);
  for (const int64_t axis : iota(0, window.rank)) {
    const Val row = y;
    for (const int64_t tap : iota(0, window.kernel[axis])) {
      const int64_t first = tap * window.dilations.at(axis), rest = window.span(axis) - 1 - first;
      const Val each =
          slice(row, 2 + axis, first, rest > 0 ? -rest : INT64_MAX, window.strides.at(axis));
      y = tap == 0 ? each : typed("Max", {y, each}, {}, y->type);
    }
  }
  return {cast(y, dtype)};
}

bool is_training(Rewrite& n) { return n.operand(2) && n.integers(2) != Ints{0}; }

Vals older_dropout(Rewrite& n) {
  need(!is_training(n), "it may be in training mode");
  need(n.predates(12) || !n.wants(1), "its mask was not defined outside training");
  n.node.attributes.erase("seed");
  return n.with_inputs(
      {n.operand(0), n.node.inputs.size() > 1 && n.integers(1) ? n.operand(1) : Val()});
}

Vals without_mask(Rewrite& n) {
  need(!n.wants(1), "its mask changed its type in opset 10");
  return {};
}

Vals dropout(Rewrite& n) {
  need(!is_training(n), "it may be in training mode");
  if (!n.wants(1)) return {n.operand(0)};
  const Val x = n.any_rank(0);
  const DType dtype = n.node.opset < 10 ? x.dtype() : DType::Bool;
  return {x, n.opaque("Expand", {scalar(1, dtype), n.shape_of(x)}, {}, dtype)};
}

Vals newer_roi_align(Rewrite& n) {
  n.node.attributes["coordinate_transformation_mode"] = "output_half_pixel";
  return {};
}

/// Moving the regions would not do: small ones used to be widened to one pixel.
Vals older_roi_align(Rewrite& n) {
  need(n.text("coordinate_transformation_mode") == "output_half_pixel",
       "the mode `half_pixel` came with opset 16");
  n.node.attributes.erase("coordinate_transformation_mode");
  return {};
}

}  // namespace

void add_network_rules(Rules& rules) {
  rules.down({"AveragePool", "MaxPool"}, 22, no_window_in_padding);
  rules.down({"AveragePool"}, 19, without_dilations);
  rules.down({"AveragePool", "MaxPool"}, 10, plain_window);
  rules.down({"LpPool"}, 18, plain_window);
  rules.formula({"AveragePool", "MaxPool"}, pool_rounded_down);
  rules.formula({"AveragePool", "LpPool"}, pool_by_conv);
  rules.formula({"MaxPool"}, max_pool_by_slices);
  rules.down({"Dropout"}, 12, older_dropout);
  rules.down({"Dropout"}, 10, without_mask);
  rules.up({"Dropout"}, 10, without_mask);
  rules.formula({"Dropout"}, dropout);
  rules.up({"RoiAlign"}, 16, newer_roi_align);
  rules.down({"RoiAlign"}, 16, older_roi_align);
}

}  // namespace onnxport::opset
