// Rules that shorten chains of operators that only move data.
#include "passes/rules.h"

namespace onnxport::passes {
namespace {

constexpr int64_t kAsInInput = 0, kTheRest = -1;
/// Merging copies the list of parts, so a long chain would take quadratic time.
constexpr size_t kMostMergedParts = 64;

/// A Reshape target that needs no size at run time. `rest` is an axis that was -1 already.
std::optional<Ints> constant_target(const Dims& from, const Dims& to, int64_t rest) {
  Ints target;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis].is_constant() && to[axis] != 0) {
      target.push_back(to[axis].integer());
    } else {
      target.push_back(axis < from.size() && facts().equal(from[axis], to[axis]) ? kAsInInput
                                                                                 : kTheRest);
    }
  }
  const int64_t open = std::ranges::find(target, kTheRest) - target.begin();
  if (std::ranges::count(target, kTheRest) > 1) return std::nullopt;
  if (open == std::ssize(target) || open == rest) return target;
  // The rest is found by dividing, which fails loudly if another axis is empty.
  const auto is_filled = [](Dim size) {
    return rewriter().declared().holds_in_ranges(ge(size, 1));
  };
  return std::ranges::all_of(part(to, 0, open) + part(to, open + 1), is_filled)
             ? std::optional(target)
             : std::nullopt;
}

/// The axes of size 1 that `longer` has beyond those of `shorter`, if that is all that differs.
std::optional<Ints> added_axes(const Dims& shorter, const Dims& longer) {
  Ints added;
  size_t next = 0;
  for (const int64_t axis : iota(0, std::ssize(longer))) {
    if (next < shorter.size() && shorter[next] == longer[axis]) {
      ++next;
    } else if (longer[axis] == 1) {
      added.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return next == shorter.size() ? std::optional(added) : std::nullopt;
}

int64_t axis_of_the_rest(const Op& op) {
  if (op->op != "Reshape" || !op[1]->elements) return -1;
  const Dims& entries = *op[1]->elements;
  return contains(entries, Dim(kTheRest))
             ? std::ranges::find(entries, Dim(kTheRest)) - entries.begin()
             : -1;
}

/// `x` in the shape of the result of `op`, by at most one node that reads no size at run time.
Val in_shape_of(const Op& op, Val x) {
  if (!are_typed({x, op.result()})) return {};
  const Dims &from = x.shape(), &to = op.result().shape();
  if (facts().equal(from, to)) return x;
  if (const auto axes = added_axes(from, to)) return onnxport::op("Unsqueeze", {x, ints(*axes)});
  if (const auto axes = added_axes(to, from)) return onnxport::op("Squeeze", {x, ints(*axes)});
  const auto target = constant_target(from, to, axis_of_the_rest(op));
  if (!target) return {};
  return op->op == "Reshape" ? op.with({x, ints(*target)}, {}, {"allowzero"})
                             : onnxport::op("Reshape", {x, ints(*target)});
}

/// Whether the elements keep their order, as they do in a Transpose that moves only axes of size 1.
bool only_reshapes(const Op& op) {
  if (op->op != "Transpose") return true;
  if (!are_typed({op[0]})) return false;
  Ints order = order_of(op.request());
  std::erase_if(order, [&](int64_t axis) { return op[0].dim(axis) == 1; });
  return std::ranges::is_sorted(order);
}

Op reshaping_of(Val x) {
  for (const char* name : {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"})
    if (Op inner = made_by(x, name); inner && only_reshapes(inner)) return inner;
  return {};
}

/// Whether the target of a Reshape means the same for an input of another shape.
bool ignores_input_shape(const Op& reshape) {
  const auto& entries = reshape[1]->elements;
  return reshape.integer("allowzero", 0) != 0 ||
         (entries &&
          std::ranges::all_of(*entries, [](Dim entry) { return prove(ne(entry, kAsInInput)); }));
}

Val drop_noop_reshape(const Op& op) {
  return are_typed({op[0], op.result()}) && facts().equal(op[0].shape(), op.result().shape())
             ? op[0]
             : Val();
}

Val merge_reshapes(const Op& op) {
  const Op inner = reshaping_of(op[0]);
  if (!inner || !only_reshapes(op)) return {};
  if (const Val direct = in_shape_of(op, inner[0])) return direct;
  return op->op == "Reshape" && ignores_input_shape(op) ? op.with({inner[0], op[1]}) : Val();
}

Val constant_reshape_target(const Op& op) {
  // Few runtimes and no older opsets know `allowzero`.
  if (op[1]->constant && (op.integer("allowzero", 0) == 0 || contains(integers_of(op[1]), 0)))
    return {};
  return op[1]->constant ? op.with(op.inputs(), {}, {"allowzero"}) : in_shape_of(op, op[0]);
}

Val constant_expand_target(const Op& op) {
  if (op[1]->constant || !op[1]->elements || !are_typed({op[0]})) return {};
  Dims target = *op[1]->elements;
  for (int64_t back = 1; back <= std::min(op[0].rank(), std::ssize(target)); ++back)
    if (facts().equal(target.end()[-back], op[0].dim(-back))) target.end()[-back] = 1;
  const auto numbers = fixed(target);
  return numbers ? op.with({op[0], ints(*numbers)}) : Val();
}

struct Span {
  int64_t begin, end, step;

  bool is_plain() const { return begin >= 0 && end >= 0 && step == 1; }
};
using Spans = std::map<int64_t, Span>;

std::optional<Spans> spans_of(const Op& slice) {
  const auto is_fixed = [](Val input) { return !input || integers_in(input); };
  if (!are_typed({slice[0]}) || !std::ranges::all_of(part(slice.inputs(), 1), is_fixed))
    return std::nullopt;
  const Ints begins = integers_of(slice[1]), ends = integers_of(slice[2]);
  Spans spans;
  for (const Cut& cut : cuts_of(slice.request())) {
    const size_t i = spans.size();
    const bool is_known = cut.begin.is_constant() && cut.count.is_constant() && cut.step == 1;
    spans[cut.axis] = is_known ? Span{cut.begin.integer(), (cut.begin + cut.count).integer(), 1}
                               : Span{begins[i], ends[i], cut.step.integer()};
  }
  return spans;
}

Val merge_slices(const Op& op) {
  const Op inner = only_for(op[0], "Slice");
  auto spans = inner ? spans_of(inner) : std::nullopt;
  const auto outer = spans ? spans_of(op) : std::nullopt;
  if (!outer) return {};
  for (const auto& [axis, span] : *outer) {
    const auto [entry, is_new] = spans->try_emplace(axis, span);
    if (is_new) continue;
    const Span first = entry->second;
    if (!first.is_plain() || !span.is_plain()) return {};
    const auto moved = [&](int64_t bound) {
      return bound < first.end - first.begin ? first.begin + bound : first.end;
    };
    entry->second = {moved(span.begin), moved(span.end), 1};
  }
  const auto column = [&](int64_t Span::* member) {
    return mapped(*spans, [&](const auto& entry) { return entry.second.*member; });
  };
  Vals inputs = {inner[0], ints(column(&Span::begin)), ints(column(&Span::end)),
                 ints(mapped(*spans, &Spans::value_type::first))};
  if (const Ints steps = column(&Span::step); steps != Ints(steps.size(), 1))
    inputs.push_back(ints(steps));
  return op.with(inputs);
}

Val merge_concats(const Op& op) {
  if (!are_typed(op.inputs()) || op.inputs().size() >= kMostMergedParts) return {};
  const int64_t axis = axis_of(op.request(), 0);
  Vals parts;
  for (const Val input : op.inputs()) {
    const Op inner = only_for(input, "Concat");
    const bool merges = inner && wrap_axis(inner.integer("axis", 0), input.rank()) == axis;
    parts = parts + (merges ? inner.inputs() : Vals{input});
  }
  return parts.size() > op.inputs().size() && parts.size() <= kMostMergedParts ? op.with(parts)
                                                                               : Val();
}

Val keep_gathered_axis(const Op& op) {
  const Op gather = only_for(op[0], "Gather");
  if (!gather || !are_typed(gather.inputs()) || gather[1].rank() != 0) return {};
  const auto index = integers_in(gather[1]), axes = integers_in(op[1]);
  if (!index || !axes || wrap_axes(*axes, gather[0].rank()) != Ints{axis_of(gather.request(), 0)})
    return {};
  return gather.with({gather[0], ints(*index)});
}

}  // namespace

Rules layout_rules() {
  return {
      {"drop-noop-reshape", {"Flatten", "Reshape", "Squeeze"}, drop_noop_reshape},
      {"merge-reshapes",
       {"Flatten", "Reshape", "Squeeze", "Transpose", "Unsqueeze"},
       merge_reshapes},
      {"constant-reshape-target", {"Reshape"}, constant_reshape_target},
      {"constant-expand-target", {"Expand"}, constant_expand_target},
      {"merge-slices", {"Slice"}, merge_slices},
      {"merge-concats", {"Concat"}, merge_concats},
      {"keep-gathered-axis", {"Unsqueeze"}, keep_gathered_axis},
  };
}

}  // namespace onnxport::passes
