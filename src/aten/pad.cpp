// Padding. Amounts may vary with sizes, and negative ones crop.
#include "aten/network.h"
#include "aten/table.h"

namespace onnxport {
namespace {

/// The amounts at both ends of the last axes.
struct Margins {
  Dims before, after;

  /// PyTorch lists pairs, starting from the last axis.
  static Margins of(const Dims& pairs) {
    Margins margins;
    for (size_t end = pairs.size(); end >= 2; end -= 2) {
      margins.before.push_back(pairs[end - 2]);
      margins.after.push_back(pairs[end - 1]);
    }
    return margins;
  }
  Margins grown() const {
    const auto positive = [](Dim amount) { return facts().simplify(max(amount, 0)); };
    return {mapped(before, positive), mapped(after, positive)};
  }
  Margins cropped() const {
    const auto negative = [](Dim amount) { return facts().simplify(min(amount, 0)); };
    return {mapped(before, negative), mapped(after, negative)};
  }
};

Val pad_node(Val x, const Margins& margins, const std::string& mode, Val value = {}) {
  if (x.rank() == 0) return x;
  const Dims none(x.rank() - margins.before.size(), 0);
  Vals inputs = {x, sizes(none + margins.before + none + margins.after)};
  if (value) inputs.push_back(value);
  return op("Pad", inputs, {{"mode", mode}});
}

Val crop(Val x, const Margins& margins) {
  const auto [before, after] = margins.cropped();
  return pad_constant(x, before, after);
}

/// These modes may copy entries that a negative amount at the other end removes.
Val pad_from_edge(Val x, const Dims& pairs, const std::string& mode) {
  const Margins margins = Margins::of(pairs);
  return crop(pad_node(x, margins.grown(), mode), margins);
}

Val pad_reflect(Val x, const Dims& pairs) { return pad_from_edge(x, pairs, "reflect"); }
Val pad_replicate(Val x, const Dims& pairs) { return pad_from_edge(x, pairs, "edge"); }

Val pad_circular(Val x, const Dims& pairs) {
  const auto [before, after] = Margins::of(pairs).grown();
  x = crop(x, Margins::of(pairs));
  for (const int64_t i : iota(0, std::ssize(before))) {
    const int64_t axis = i - std::ssize(before);
    const Dim size = x.dim(axis);
    // Past the cropped size, PyTorch leaves part of its result unset.
    require(le(before[i], size) & le(after[i], size));
    x = concat({slice(x, axis, size - before[i]), x, slice(x, axis, 0, after[i])}, axis);
  }
  return x;
}

Val constant_pad(Val x, const Dims& pairs, Expr value) {
  const auto [before, after] = Margins::of(pairs);
  return pad_constant(x, before, after, value);
}

Val pad(Val x, const Dims& pairs, const std::string& mode, std::optional<Expr> value) {
  if (mode == "reflect") return pad_reflect(x, pairs);
  if (mode == "replicate") return pad_replicate(x, pairs);
  if (mode == "circular") return pad_circular(x, pairs);
  if (mode == "constant") return constant_pad(x, pairs, value.value_or(0));
  throw unsupported(fmt::format("padding in the mode `{}`", mode), "use another mode");
}

}  // namespace

Val pad_constant(Val x, const Dims& before, const Dims& after, Expr value) {
  const Val filler = eq(value, 0).is_true() ? Val() : scalar(value, x.dtype());
  return pad_node(x, {before, after}, "constant", filler);
}

void add_pad_lowerings(Table& table) {
  table.add("pad", pad, Promote::Arithmetic);
  table.add("constant_pad_nd", constant_pad, Promote::Arithmetic);
  table.add("reflection_pad1d reflection_pad2d reflection_pad3d", pad_reflect, Promote::Arithmetic);
  table.add("replication_pad1d replication_pad2d replication_pad3d", pad_replicate,
            Promote::Arithmetic);
  table.add("_pad_circular", pad_circular, Promote::Arithmetic);
}

}  // namespace onnxport
