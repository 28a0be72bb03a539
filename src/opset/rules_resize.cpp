// Upsample, and the five versions of Resize that followed it.
#include <cmath>

#include "opset/rules.h"

namespace onnxport::opset {
namespace {

const std::string kCoordinates = "coordinate_transformation_mode";

Val no_numbers() { return Builder::current().constant(Tensor::of(DType::Float32, {0}, Ints{})); }
bool is_empty(Val x) { return !x || (x->type.ranked && x.numel() == 0); }

/// Whether the scales are constant and all meet `test`.
bool all_scales(Val scales, bool (*test)(double)) {
  return scales && scales->constant && std::ranges::all_of(scales->constant->numbers(), test);
}
bool enlarges(double scale) { return scale >= 1; }
bool is_whole(double scale) { return scale == std::floor(scale); }
bool shrinks(double scale) { return scale <= 1; }

Vals as_asymmetric(Rewrite& n, Val scales, const std::string& rounding) {
  n.node.attributes[kCoordinates] = "asymmetric";
  if (n.text("mode") == "nearest") n.node.attributes["nearest_mode"] = rounding;
  return n.with_inputs({n.operand(0), no_numbers(), scales});
}

Vals from_upsample(Rewrite& n) {
  n.node.op = "Resize";
  return {};
}

/// Resize-10 rounds down where it enlarges and up where it shrinks, as ONNX Runtime defines it.
Vals from_first_resize(Rewrite& n) {
  const Val scales = n.operand(1);
  if (n.text("mode") != "nearest" || n.predates(10) || all_scales(scales, enlarges))
    return as_asymmetric(n, scales, "floor");
  if (all_scales(scales, shrinks)) return as_asymmetric(n, scales, "ceil");
  Val y = n.operand(0);
  for (const auto& [bound, rounding] : {std::pair("Min", "ceil"), {"Max", "floor"}})
    y = n.opaque("Resize", {y, {}, elementwise(bound, {n.any_rank(1), 1})},
                 {{kCoordinates, "asymmetric"}, {"nearest_mode", rounding}}, y.dtype());
  return {y};
}

/// Scales that give exactly the sizes asked for.
Val scales_for_sizes(Rewrite& n) {
  const Val x = n.input(0);
  const Dims& wanted = n.node.outputs[0]->type.shape;
  need(std::ssize(wanted) == x.rank(), "it is given sizes, not scales");
  const auto scales = mapped(iota(0, x.rank()), [&](int64_t axis) {
    const Dim from = n.node.inputs[0]->type.shape[axis], to = wanted[axis];
    for (int64_t factor = 1; factor <= 64; ++factor)
      if (to == factor * from) return static_cast<double>(factor);
    need(from.is_constant() && to.is_constant(), "it is given sizes, not scales");
    const auto size = static_cast<float>(from.integer()),
               scale = static_cast<float>(to.integer()) / size;
    need(std::floor(scale * size) == to.number() && std::floor(double{scale} * size) == to.number(),
         "no float32 scale gives its sizes");
    return double{scale};
  });
  return Builder::current().constant(Tensor::of(DType::Float32, {x.rank()}, scales));
}

Vals to_first_resize(Rewrite& n) {
  const Val scales = is_empty(n.operand(3)) ? n.operand(2) : scales_for_sizes(n);
  const std::string mode = n.text("mode"), coordinates = n.text(kCoordinates),
                    rounding = n.text("nearest_mode");
  const bool is_centred = coordinates == "half_pixel" || coordinates == "pytorch_half_pixel";
  const bool repeats = is_centred && rounding.starts_with("round") && all_scales(scales, is_whole);
  const bool rounds_alike = n.predates(11) ||
                            (rounding == "floor" && all_scales(scales, enlarges)) ||
                            (rounding == "ceil" && all_scales(scales, shrinks));
  need(mode == "nearest" ? repeats || (coordinates == "asymmetric" && rounds_alike)
                         : mode == "linear" && coordinates == "asymmetric",
       "its way of sampling came with opset 11");
  n.node.attributes = {{"mode", mode}};
  return n.with_inputs({n.operand(0), scales});
}

Vals to_upsample(Rewrite& n) {
  need(n.predates(10) || all_scales(n.operand(1), enlarges), "it may shrink its input");
  n.node.op = "Upsample";
  n.node.opset = 9;
  return {};
}

Vals inputs_left_out(Rewrite& n) {
  need(n.text(kCoordinates) != "tf_half_pixel_for_nn",
       "`tf_half_pixel_for_nn` ended with opset 12");
  return n.with_inputs(mapped(iota(0, std::ssize(n.node.inputs)), [&](int64_t i) {
    return i > 0 && is_empty(n.operand(i)) ? Val() : n.operand(i);
  }));
}

Vals empty_inputs(Rewrite& n) {
  const auto given = [&](size_t i) { return n.operand(i) ? n.operand(i) : no_numbers(); };
  return n.with_inputs({n.operand(0), given(1), given(2), n.operand(3)});
}

Vals all_axes(Rewrite& n) {
  if (n.text("mode") == "nearest") n.node.attributes.erase("antialias");
  if (is_empty(n.operand(3))) n.node.attributes.erase("keep_aspect_ratio_policy");
  if (!n.has("axes")) return {};
  // The axes that are filled in would take part in the common scale.
  need(n.attribute<std::string>("keep_aspect_ratio_policy", "stretch") == "stretch",
       "keeping the aspect ratio came with opset 18");
  const Val x = n.input(0);
  const Ints axes = n.list("axes");
  n.node.attributes.erase("axes");
  // `listed` has runs of entries for `axes`, and `rest` as many runs of entries for every axis.
  const auto filled = [&](Val listed, Val rest) {
    const int64_t runs = rest.dim(0).integer() / x.rank(), count = std::ssize(axes);
    Ints sources = iota(runs * count, runs * (count + x.rank()));
    for (const int64_t i : iota(0, runs * count))
      sources[i / count * x.rank() + from_front(axes[i % count], x.rank())] = i;
    return op("Gather", {concat({listed, cast(rest, listed.dtype())}, 0), ints(sources)});
  };
  const Ints zeros(x.rank(), 0), ones(x.rank(), 1);
  const Vals rests = {{}, ints(zeros + ones), ints(ones), sizes(x.shape())};
  Vals inputs = n.operands();
  for (size_t i = 1; i < inputs.size(); ++i)
    if (!is_empty(inputs[i])) inputs[i] = filled(n.input(i), rests.at(i));
  return n.with_inputs(inputs);
}

Vals without_symmetry(Rewrite& n) {
  need(n.text(kCoordinates) != "half_pixel_symmetric", "`half_pixel_symmetric` came with opset 19");
  return {};
}

/// The same samples, under a name that more runtimes know.
Vals in_plainer_mode(Rewrite& n) {
  if (!n.has_limits() || !n.node.outputs[0]->type.ranked) return {};
  const Dims &before = n.node.inputs[0]->type.shape, &after = n.node.outputs[0]->type.shape;
  const auto all_axes_are = [&](const auto& test) {
    return std::ranges::equal(before, after, test);
  };
  const auto is_longer_than_one = [&](Dim from, Dim to) {
    return from == to || (to.is_constant() && to.integer() > 1);
  };
  const auto is_multiple = [](Dim from, Dim to) {
    return std::ranges::any_of(iota(1, 65), [&](int64_t factor) { return to == factor * from; });
  };
  const std::string coordinates = n.text(kCoordinates);
  const bool has_whole_factors =
      is_empty(n.operand(3)) ? all_scales(n.operand(2), is_whole) : all_axes_are(is_multiple);
  Attributes attributes = n.node.attributes;
  if (n.text("mode") == "nearest" && has_whole_factors &&
      n.text("nearest_mode").starts_with("round") &&
      (coordinates == "half_pixel" || coordinates == "pytorch_half_pixel")) {
    attributes[kCoordinates] = "asymmetric";
    attributes["nearest_mode"] = "floor";
  } else if (coordinates == "pytorch_half_pixel" &&
             (has_whole_factors || all_axes_are(is_longer_than_one))) {
    attributes[kCoordinates] = "half_pixel";
  } else {
    return {};
  }
  return {typed("Resize", n.operands(), attributes, n.node.outputs[0]->type)};
}

/// With every input there and none empty, which takes scales in the place of sizes.
Vals with_full_inputs(Rewrite& n) {
  const bool by_sizes = !is_empty(n.operand(3));
  if (!n.has_limits() || n.has("axes") || n.text(kCoordinates) == "tf_crop_and_resize" ||
      (!by_sizes && !is_empty(n.operand(1))))
    return {};
  const int64_t rank = n.input(0).rank();
  const Val scales = by_sizes ? scales_for_sizes(n) : n.operand(2);
  // A rounded scale would move samples that lie exactly on an entry.
  if (by_sizes && n.text("mode") == "nearest" && !all_scales(scales, is_whole)) return {};
  const Val all = Builder::current().constant(
      Tensor::of(DType::Float32, {2 * rank}, Ints(rank, 0) + Ints(rank, 1)));
  return {typed("Resize", {n.input(0), all, scales}, n.node.attributes, n.node.outputs[0]->type)};
}

}  // namespace

void add_resize_rules(Rules& rules) {
  rules.up({"Upsample"}, 10, from_upsample);
  rules.down({"Resize"}, 10, to_upsample);
  rules.up({"Resize"}, 11, from_first_resize);
  rules.down({"Resize"}, 11, to_first_resize);
  rules.up({"Resize"}, 13, inputs_left_out);
  rules.down({"Resize"}, 13, empty_inputs);
  rules.down({"Resize"}, 18, all_axes);
  rules.down({"Resize"}, 19, without_symmetry);
  rules.formula({"Resize"}, in_plainer_mode);
  rules.formula({"Resize"}, with_full_inputs);
}

}  // namespace onnxport::opset
