// Reading images at computed positions.
#include "opset/rules.h"

namespace onnxport::opset {
namespace {

Vals newer_grid_sample(Rewrite& n) {
  const std::string mode = n.text("mode");
  if (mode.starts_with("bi")) n.node.attributes["mode"] = mode.substr(2);
  return {};
}

Vals older_grid_sample(Rewrite& n) {
  need(n.predates(20) || n.input(0).rank() == 4, "only images could be sampled before opset 20");
  const std::string mode = n.text("mode");
  if (mode == "linear" || mode == "cubic") n.node.attributes["mode"] = "bi" + mode;
  return {};
}

/// One of the pixels that a sample is made of. `is_inside` is empty where all are.
struct Tap {
  Val offset, weight, is_inside;
};

/// One axis of a GridSample, in pixels.
class SampledAxis {
 public:
  SampledAxis(const Rewrite& n, Dim size, DType dtype)
      : size_(scalar(size, dtype)),
        mode_(n.text("mode")),
        padding_(n.text("padding_mode")),
        margin_(n.integer("align_corners") != 0 ? 0 : 0.5) {}

  std::vector<Tap> taps(Val coordinate) const {
    const Val pixel = (coordinate + 1) * 0.5 * (size_ - (1 - 2 * margin_)) - margin_;
    if (mode_ == "nearest") return {tap(op("Round", {inside(pixel)}), scalar(1, size_.dtype()))};
    const bool is_cubic = mode_.ends_with("cubic");
    const Val position = is_cubic ? pixel : inside(pixel);
    const Val low = op("Floor", {position}), t = position - low;
    if (!is_cubic) return {tap(low, 1 - t), tap(low + 1, t)};
    return mapped(Ints{-1, 0, 1, 2}, [&](int64_t step) {
      return tap(inside(low + step), cubic_weight(step <= 0 ? t - step : step - t, -0.75));
    });
  }

 private:
  Val clamped(Val pixel) const { return minimum(maximum(pixel, 0), size_ - 1); }

  Val inside(Val pixel) const {
    if (padding_ == "zeros") return pixel;
    if (padding_ == "border") return clamped(pixel);
    const Val span = maximum(size_ - (1 - 2 * margin_), 1), distance = pixel + margin_;
    const Val turn = distance - op("Floor", {distance / (span * 2)}) * (span * 2);
    return clamped(span - op("Abs", {turn - span}) - margin_);
  }

  Tap tap(Val pixel, Val weight) const {
    const Val is_inside = (pixel > -1) & (pixel < size_);
    return {cast(maximum(where(is_inside, pixel, 0), 0), DType::Int64), weight, is_inside};
  }

  Val size_;
  std::string mode_, padding_;
  double margin_;  // how far the image reaches beyond the centres of its outer pixels
};

Vals grid_sample(Rewrite& n) {
  const Val x = full_precision(n.input(0)), grid = cast(n.input(1), x.dtype());
  const Dims space = part(x.shape(), 2), places = part(grid.shape(), 1, -1);
  const int64_t rank = std::ssize(space);
  const Dim batch = x.dim(0), channels = x.dim(1);
  const Val points = reshape(grid, {batch, product(places), rank});
  // Pixels are rows of one table, so that a single Gather reads all their channels.
  const Val table = reshape(move_axis(x, 1, -1), {batch * product(space), channels});
  std::vector<Tap> taps = {{unsqueeze(arange(batch), 1), scalar(1, x.dtype()), {}}};
  for (const int64_t axis : iota(0, rank)) {
    std::vector<Tap> more;
    for (const Tap& b :
         SampledAxis(n, space[axis], x.dtype()).taps(pick(points, 2, rank - 1 - axis)))
      for (const Tap& a : taps)
        more.push_back({a.offset * space[axis] + b.offset, a.weight * b.weight,
                        a.is_inside ? a.is_inside & b.is_inside : b.is_inside});
    taps = more;
  }
  Val y;
  for (const Tap& tap : taps) {
    const Val term = where(unsqueeze(tap.is_inside, -1),
                           op("Gather", {table, tap.offset}) * unsqueeze(tap.weight, -1), 0);
    y = y ? y + term : term;
  }
  return {cast(reshape(transpose(y, 1, 2), Dims{batch, channels} + places), n.input(0).dtype())};
}

Vals affine_grid(Rewrite& n) {
  const Val theta = full_precision(n.input(0));
  const Dims space = part(n.sizes_in(n.input(1)), 2);
  const int64_t rank = std::ssize(space);
  Vals columns = {full(space + Dims{1}, 1, theta.dtype())};
  for (const int64_t axis : iota(0, rank)) {
    const Val twice = cast(arange(space[axis]), theta.dtype()) * 2;
    const Val line = n.integer("align_corners") != 0 ? twice / max(space[axis] - 1, 1) - 1
                                                     : (twice + 1) / space[axis] - 1;
    columns.insert(columns.begin(), expand(along(line, axis, rank + 1), space + Dims{1}));
  }
  const Val points = reshape(concat(columns, -1), {product(space), rank + 1});
  const Val moved = op("MatMul", {points, transpose(theta, 1, 2)});
  return {cast(reshape(moved, Dims{theta.dim(0)} + space + Dims{rank}), n.input(0).dtype())};
}

/// Each pixel sums, over the places in a block, the one block that may cover it there.
Vals columns_to_image(Rewrite& n) {
  const Val x = n.input(0);
  const Dims image = n.sizes_in(n.input(1)), block = n.sizes_in(n.input(2));
  const int64_t rank = std::ssize(image);
  const Ints strides = n.attribute("strides", Ints(rank, 1)),
             pads = n.attribute("pads", Ints(2 * rank, 0));
  const Ints dilations = n.attribute("dilations", Ints(rank, 1));
  Val place = scalar(0, DType::Int64), column = place, is_covered = scalar(1, DType::Bool);
  for (const int64_t axis : iota(0, rank)) {
    const int64_t stride = strides.at(axis);
    const Dim room = image[axis] + pads.at(axis) + pads.at(rank + axis) -
                     dilations.at(axis) * (block.at(axis) - 1);
    const Val within = along(arange(block[axis]), axis, 2 * rank);
    const Val start =
        along(arange(image[axis]), rank + axis, 2 * rank) + pads[axis] - within * dilations[axis];
    is_covered = is_covered & (start > -1) & (start < room) & equal(start / stride * stride, start);
    place = place * block[axis] + within;
    column = column * ceil_div(room, stride) + start / stride;
  }
  const Dim length = product(block) * x.dim(2), channels = floor_div(x.dim(1), product(block));
  const Val rows = concat(
      {reshape(x, {x.dim(0), channels, length}), full({x.dim(0), channels, 1}, 0, x.dtype())}, 2);
  const Val terms =
      op("Gather", {rows, where(is_covered, place * x.dim(2) + column, length)}, {{"axis", 2}});
  return {reduce("ReduceSum", terms, iota(2, 2 + rank), false)};
}

}  // namespace

void add_sampling_rules(Rules& rules) {
  rules.up({"GridSample"}, 20, newer_grid_sample);
  rules.down({"GridSample"}, 20, older_grid_sample);
  rules.formula({"GridSample"}, grid_sample);
  rules.formula({"AffineGrid"}, affine_grid);
  rules.formula({"Col2Im"}, columns_to_image);
}

}  // namespace onnxport::opset
