// Following the sizes of a file's inputs to what its nodes demand of them. Private to this layer.
#pragma once

#include <unordered_set>

#include "onnx/writer.h"
#include "ops/survey.h"

namespace onnxport::check {

/// An axis that an input leaves open. Its size is 1 or more.
struct OpenAxis {
  Value* input;
  size_t axis;
  std::string label;
  Dim size;  // a symbol such as `x.shape[1]`
};
using OpenAxes = std::vector<OpenAxis>;

/// With `by_label`, axes with one label have one symbol.
OpenAxes open_axes(const Graph& graph, bool by_label);

/// A condition on the open axes, without which a node fails.
struct Demand {
  const Node* node;
  Cond cond;
  /// The part of `cond` that does not rest on broadcasting a size of 1.
  Cond usual;
  /// False if it would tie too many sizes together for proofs to use it.
  bool is_known = false;
};

/// The first node that fails at some fixed sizes.
struct Failure {
  const Node* node;
  std::string operands;
};

/// Gives every value of the main graph its shape at the sizes where the nodes before it run. It may
/// miss a demand, but never makes one up.
class Demands : private Survey {
 public:
  /// With `fixed`, the axes have those sizes.
  Demands(Model& model, const OpenAxes& axes, const Interrupt& interrupt,
          const Point* fixed = nullptr);

  /// In the order of the nodes. None is known to follow from those before it.
  const std::vector<Demand>& all() const { return demands_; }
  /// False if it is proved that no sizes meet the last demand and those before it.
  bool can_be_met() const { return can_be_met_; }
  const std::optional<Failure>& failure() const { return failure_; }
  /// Sizes that meet `cond`, and what is known from the first `count` demands.
  Solution find(Cond cond, size_t count = SIZE_MAX) const;
  /// Sizes that meet `conds` alone, near those that models usually have.
  Solution usual_sizes(const std::vector<Cond>& conds) const;
  /// Its point meets the known demands, if such a one was found.
  const Facts& known() const { return known_; }

 private:
  void visit(Node& node) override;
  void require(Cond cond) override;
  Dim broadcast_size(Dim a, Dim b) override;

  Graph* branch_taken(Node& node);
  void name_unknown_elements(Value& value);
  void collect(const Node& node);
  void learn(const Demand& demand);
  bool keeps_proofs_quick(Cond cond);
  Cond without_impossible_ways(Cond cond);

  Facts known_{{}, {}};
  Point usual_;
  const Interrupt& interrupt_;
  std::unordered_set<const Node*> certain_;  // those that run whenever the file does
  std::vector<Demand> demands_;
  std::vector<Demand> pending_;
  std::unordered_set<Cond> seen_;
  std::unordered_set<Dim> tied_;
  std::optional<Failure> failure_;
  bool can_be_met_ = true;
};

}  // namespace onnxport::check
