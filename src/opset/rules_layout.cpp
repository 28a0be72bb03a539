// Operators that make, split, pad and rearrange tensors.
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

Vals older_shape(Rewrite& n) {
  if (n.integer("start") == 0 && !n.has("end")) return {};
  const Val begin = ints({n.integer("start")}), end = ints({n.attribute("end", INT64_MAX)});
  return {n.opaque("Slice", {n.shape_of(n.operand(0)), begin, end}, {}, DType::Int64)};
}

/// Whether a 0 in the target, which used to copy the input's size, could copy one that is not 0.
bool may_copy_wrong_size(Rewrite& n) {
  const TensorType &from = n.node.inputs[0]->type, &to = n.node.outputs[0]->type;
  const auto target = n.integers(1);
  if (target && !contains(*target, 0)) return false;
  const auto is_positive = [&](Dim size) { return n.holds(ge(size, 1)); };
  if (from.ranked && std::ranges::all_of(from.shape, is_positive)) return false;
  if (!to.ranked) return true;
  return !std::ranges::all_of(iota(0, std::ssize(to.shape)), [&](int64_t i) {
    const Dim size = to.shape[i];
    return is_positive(size) ||
           (i < std::ssize(from.shape) &&
            (size == from.shape[i] || n.holds(ge(size, 1) | eq(from.shape[i], 0))));
  });
}

Vals older_reshape(Rewrite& n) {
  const bool is_plain_reshape = n.integer("allowzero") == 0 || !may_copy_wrong_size(n);
  n.node.attributes.erase("allowzero");
  if (is_plain_reshape) return {};
  // The input is first given a 0 wherever the target has one, so that copying it does no harm.
  const Val x = n.operand(0), target = n.operand(1), one = ints({1});
  const auto vector = [&](const char* name, const Vals& inputs, Attributes attributes = {}) {
    return n.opaque(name, inputs, std::move(attributes), DType::Int64);
  };
  const Val ones = vector("Concat", {target * 0 + 1, ints({-1})}, {{"axis", 0}});
  const Val repeats =
      vector("Concat", {cast(cast(target, DType::Bool), DType::Int64), one}, {{"axis", 0}});
  const Val flat = n.opaque("Reshape", {x, ones}, {}, x.dtype());
  return n.again({n.opaque("Tile", {flat, repeats}, {}, x.dtype()), target});
}

Vals flatten_anything(Rewrite& n) {
  const Val x = n.input(0);
  const int64_t axis = n.integer("axis");
  return {reshape(x, {product(part(x.shape(), 0, axis)), product(part(x.shape(), axis))})};
}

/// For axes that are chosen at run time.
Vals squeeze_any(Rewrite& n) {
  if (!n.operand(1) || n.integers(1)) return {};
  const Val x = n.input(0);
  need(n.input(1).numel().is_constant() && n.input(1).numel() != 0,
       "the number of its axes is not known");
  const bool adds = n.node.op == "Unsqueeze";
  const int64_t count = n.input(1).numel().integer(), longer = x.rank() + (adds ? count : 0);
  const Val axes = unsqueeze(flatten(wrapped(n.input(1), longer)), 1),
            position = ints(iota(0, longer));
  const auto how_many = [](Val flags) {
    return reduce("ReduceSum", cast(flags, DType::Int64), {0}, false);
  };
  const Val stays = equal(how_many(equal(axes, position)), 0);
  const Val shape =
      adds ? op("Gather", {sizes(x.shape() + Dims{1}),
                           where(stays, position - how_many(axes < position), x.rank())})
           : typed("Compress", {sizes(x.shape()), stays}, {}, {DType::Int64, {longer - count}});
  return {n.opaque("Reshape", {x, shape}, {{"allowzero", 1}}, x.dtype(), shape.dim(0).integer())};
}

Vals newer_split(Rewrite& n) {
  if (!n.operand(1)) n.node.attributes["num_outputs"] = std::ssize(n.node.outputs);
  return {};
}

/// Without lengths, the parts had to be equal.
Vals older_split(Rewrite& n) {
  if (!n.has("num_outputs")) return {};
  const int64_t parts = n.integer("num_outputs");
  n.node.attributes.erase("num_outputs");
  if (n.predates(18)) return {};
  need(parts == std::ssize(n.node.outputs), "`num_outputs` is not the number of its outputs");
  const Val x = n.operand(0);
  const int64_t axis = x->type.ranked ? from_front(n.integer("axis"), x.rank()) : n.integer("axis");
  if (x->type.ranked && n.holds(eq(floor_mod(n.node.inputs[0]->type.shape[axis], parts), 0)))
    return {};
  const Dim whole =
      x->type.ranked
          ? x.dim(axis)
          : n.sizes_in(typed("Gather", {n.shape_of(x), ints({axis})}, {}, {DType::Int64, {1}}))[0];
  const Dim each = ceil_div(whole, parts);
  return n.with_inputs({x, sizes(Dims(parts - 1, each) + Dims{whole - (parts - 1) * each})});
}

Vals split_by_slices(Rewrite& n) {
  if (!n.operand(1)) return {};
  const Val x = n.operand(0), axis = ints({n.integer("axis")});
  Dim end = 0;
  return mapped(n.sizes_in(n.input(1)), [&](Dim length) {
    const Dim begin = end;
    end = end + length;
    return n.opaque("Slice", {x, sizes({begin}), sizes({end}), axis}, {}, x.dtype());
  });
}

/// A Pad's pads for every axis.
Val all_pads(Rewrite& n) {
  if (!n.operand(3)) return n.input(1);
  const int64_t rank = n.input(0).rank();
  const Dims axes = axes_in(n, n.input(3), rank);
  const Dim count = axes.size();
  Dims sources(2 * rank, 2 * count);
  for (const int64_t axis : iota(0, rank))
    for (const int64_t i : iota(0, std::ssize(axes)))
      for (const int64_t side : {0, 1})
        sources[side * rank + axis] =
            select(eq(axes[i], axis), side * count + i, sources[side * rank + axis]);
  return op("Gather", {concat({n.input(1), ints({0})}, 0), sizes(sources)});
}

Vals pad_all_axes(Rewrite& n) {
  return n.operand(3) ? n.with_inputs({n.operand(0), all_pads(n), n.operand(2)}) : Vals{};
}

Vals pad_without_wrap(Rewrite& n) {
  need(n.text("mode") != "wrap", "the mode `wrap` came with opset 19");
  return {};
}

/// Each padded axis is read by position. A constant is read from one more element at its end.
Vals pad_by_gather(Rewrite& n) {
  Val y = n.input(0);
  const Dims pads = n.integers_in(all_pads(n));
  const std::string mode = n.text("mode");
  for (const int64_t axis : iota(0, y.rank())) {
    const Dim size = y.dim(axis), before = pads.at(axis), after = pads.at(y.rank() + axis);
    if (before == 0 && after == 0) continue;
    // Negative pads crop first.
    const Dim first = max(-before, 0), kept = size - first - max(-after, 0);
    const Val offset = arange(before + size + after) - max(before, 0);
    Val source;
    if (mode == "constant") {
      const Val value = n.operand(2) ? reshape(n.input(2), {}) : scalar(0, y.dtype());
      y = concat({y, expand(value, with(y.shape(), axis, 1))}, axis);
      source = where((offset < 0) | (offset >= kept), size - first, offset);
    } else if (mode == "reflect") {
      source =
          kept - 1 - op("Abs", {elementwise("Mod", {offset, max(2 * kept - 2, 1)}) - (kept - 1)});
    } else {
      source = mode == "wrap" ? elementwise("Mod", {offset, kept})
                              : minimum(maximum(offset, 0), kept - 1);
    }
    y = op("Gather", {y, source + first}, {{"axis", axis}});
  }
  return {y};
}

Vals center_crop_pad(Rewrite& n) {
  const Val x = n.input(0);
  const Ints axes = n.attribute("axes", iota(0, x.rank()));
  const Dims wanted = n.sizes_in(n.input(1));
  Dims pads(2 * x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = from_front(axes[i], x.rank());
    const Dim more = wanted.at(i) - x.dim(axis);
    pads[axis] = floor_div(max(more, 0), 2) - floor_div(max(-more, 0), 2);
    pads[x.rank() + axis] = more - pads[axis];
  }
  return {padded(x, pads)};
}

Vals move_blocks(Rewrite& n) {
  const Val x = n.input(0);
  const int64_t block = n.integer("blocksize");
  need(block > 0, "its blocks are empty");
  const bool channel_first = n.attribute<std::string>("mode", "DCR") == "CRD";
  const Dim batch = x.dim(0), depth = x.dim(1), height = x.dim(2), width = x.dim(3);
  if (n.node.op == "SpaceToDepth") {
    const Dim rows = floor_div(height, block), columns = floor_div(width, block);
    const Val apart = reshape(x, {batch, depth, rows, block, columns, block});
    return {reshape(permute(apart, channel_first ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4}),
                    {batch, depth * block * block, rows, columns})};
  }
  const Dim channels = floor_div(depth, block * block);
  const Val ordered =
      channel_first
          ? permute(reshape(x, {batch, channels, block, block, height, width}), {0, 1, 4, 2, 5, 3})
          : permute(reshape(x, {batch, block, block, channels, height, width}), {0, 3, 4, 1, 5, 2});
  return {reshape(ordered, {batch, channels, height * block, width * block})};
}

Vals triangle(Rewrite& n) {
  const Val x = n.input(0);
  const Val diagonal = arange(x.dim(-1)) - unsqueeze(arange(x.dim(-2)), 1);
  const Val k = n.operand(1) ? reshape(n.input(1), {}) : scalar(0, DType::Int64);
  return {where(n.integer("upper") != 0 ? diagonal < k : diagonal > k, 0, x)};
}

Vals older_range(Rewrite& n) {
  n.node.attributes.erase("stash_type");
  return {};
}

Vals range(Rewrite& n) {
  constexpr int64_t kMostStoredPositions = 1 << 16;
  const DType dtype = n.input(0).dtype();
  const auto number = [&](size_t i) {
    const Val x = reshape(n.input(i), {});
    return is_float(dtype) ? full_precision(x) : cast(x, DType::Int64);
  };
  const Val start = number(0), span = number(1) - start, step = number(2);
  if (start.dtype() != dtype && is_float(dtype)) {
    need(n.attribute<int64_t>("stash_type", 1) == 1, "it counts in half precision");
    return {cast(n.opaque("Range", {start, number(1), step}, {}, start.dtype(), 1), dtype)};
  }
  const Val steps = op("Ceil", {cast(span, DType::Float64) / cast(step, DType::Float64)});
  const TensorType& known = n.node.outputs[0]->type;
  const Dim count = known.shape.size() == 1 && known.shape[0].is_constant()
                        ? known.shape[0]
                        : n.sizes_in(op("Relu", {steps})).at(0);
  const Val positions = count.is_constant() && count.integer() <= kMostStoredPositions
                            ? ints(iota(0, count.integer()))
                            : squeeze(typed("NonZero", {full({count}, 1, DType::Bool)}, {},
                                            {DType::Int64, {1, count}}),
                                      0);
  return {cast(cast(positions, start.dtype()) * step + start, dtype)};
}

Vals constant_of_shape(Rewrite& n) {
  const Tensor value = n.attribute("value", Tensor::of(DType::Float32, {}, Ints{0}));
  need(value.numel() == 1, "its value is not one number");
  return {n.opaque("Expand", {Builder::current().constant(value.reshaped({})), n.operand(0)}, {},
                   value.dtype())};
}

/// Multiplying by ones broadcasts, and fails for the same shapes.
Vals expand_by_ones(Rewrite& n) {
  const Val x = n.any_rank(0), shape = n.input(1);
  need(is_plain(x.dtype()) && shape.dim(0).is_constant(), "Expand came with opset 8");
  const int64_t rank = shape.dim(0).integer();
  if (rank == 0) return {x};
  const Val one = Builder::current().constant(Tensor::of(DType::Float32, Ints(rank, 1), Ints{1}));
  const Val ones = cast(n.opaque("Tile", {one, shape}, {}, DType::Float32), x.dtype());
  return {x.dtype() == DType::Bool ? x & ones : x * ones};
}

}  // namespace

void add_layout_rules(Rules& rules) {
  rules.down({"Shape"}, 15, older_shape);
  rules.formula({"Shape"}, older_shape);
  rules.down({"Reshape"}, 14, older_reshape);
  rules.formula({"Flatten"}, flatten_anything);
  rules.formula({"Squeeze", "Unsqueeze"}, squeeze_any);
  rules.up({"Split"}, 18, newer_split);
  rules.down({"Split"}, 18, older_split);
  rules.formula({"Split"}, split_by_slices);
  rules.down({"Pad"}, 19, pad_without_wrap);
  rules.down({"Pad"}, 18, pad_all_axes);
  rules.formula({"Pad"}, pad_by_gather);
  rules.formula({"CenterCropPad"}, center_crop_pad);
  rules.formula({"DepthToSpace", "SpaceToDepth"}, move_blocks);
  rules.formula({"Trilu"}, triangle);
  rules.down({"Range"}, 27, older_range);
  rules.formula({"Range"}, range);
  rules.formula({"ConstantOfShape"}, constant_of_shape);
  rules.formula({"Expand"}, expand_by_ones);
}

}  // namespace onnxport::opset
