// The rules for what ONNX's schemas do not say.
#pragma once

#include "aten/common.h"
#include "opset/rewrite.h"

namespace onnxport::opset {

/// Edits the node and returns nothing, returns what replaces its results, or refuses.
using Rule = Vals (*)(Rewrite&);

/// The rules of a version see the node in that version's form, whichever way it moves.
class Rules {
 public:
  using Ops = std::vector<std::string_view>;

  /// For a node that leaves version `since` for the one before.
  void down(const Ops& ops, int since, Rule rule) { add(ops, -since, rule); }
  /// For a node that has entered version `since` from the one before.
  void up(const Ops& ops, int since, Rule rule) { add(ops, since, rule); }
  /// For a node of any version that cannot reach the target as it is. An operator's formulas are
  /// tried in the order in which they were added, and then those for "*", which is any operator.
  void formula(const Ops& ops, Rule rule);

  // Null if there is none.
  Rule find_down(std::string_view op, int since) const { return find(op, -since); }
  Rule find_up(std::string_view op, int since) const { return find(op, since); }
  std::vector<Rule> formulas(std::string_view op) const;

 private:
  void add(const Ops& ops, int key, Rule rule);
  Rule find(std::string_view op, int key) const;

  std::map<std::pair<std::string_view, int>, Rule> rules_;
  std::multimap<std::string_view, Rule> formulas_;
};

const Rules& rules();

/// The reductions whose axes became an input in opset 18, which is all but ReduceSum.
inline const Rules::Ops kLateReductions = {"ReduceL1",        "ReduceL2",   "ReduceLogSum",
                                           "ReduceLogSumExp", "ReduceMax",  "ReduceMean",
                                           "ReduceMin",       "ReduceProd", "ReduceSumSquare"};
inline const Rules::Ops kReductions = kLateReductions + Rules::Ops{"ReduceSum"};

// What several families use.

/// `axis` counted from the front, which unlike `axis_in` follows ONNX.
int64_t from_front(int64_t axis, int64_t rank);
/// The axes that a tensor lists, counted from the front.
Dims axes_in(Rewrite& n, Val axes, int64_t rank);
/// Indices into an axis of `size`, none of them negative.
Val wrapped(Val indices, Dim size);
Val reversed(Val x, int64_t axis);
/// `pads` are those of ONNX's Pad, for all the axes.
Val padded(Val x, const Dims& pads, Operand value = Val());
/// [batch, length, heads * size] as [batch, heads, length, size], and back.
Val split_heads(Val x, int64_t heads);
Val join_heads(Val x);
/// Each entry along the second axis repeated in place, up to `heads`.
Val repeat_heads(Val x, Dim heads);
/// The weight of cubic interpolation at a distance `t` of up to 2.
Val cubic_weight(Val t, double slope);
/// The running `combine` of `x` along `axis`, which starts anew wherever the vector `keys` changes.
Val running(Rewrite& n, const std::string& combine, Val x, int64_t axis, Val keys = {});

}  // namespace onnxport::opset
