// The one place where nodes are replaced. Private to this layer.
#pragma once

#include <memory_resource>
#include <unordered_set>

#include "ops/propagate.h"
#include "passes/constant_pool.h"
#include "passes/simplify.h"

namespace onnxport::passes {

/// Visits the nodes in order. Each is typed, offered to the rules, and then shared with an equal
/// one or kept. What a rule builds goes the same way, so every node meets simplified inputs.
class Rewriter final : public Propagator {
 public:
  enum class Types : uint8_t { Infer, Keep };

  /// Proofs use `any_sizes`, which assumes nothing; `declared` has the user's ranges.
  Rewriter(Model& model, Facts& any_sizes, Facts& declared, const SimplifyOptions& options,
           Types types);

  /// One visit to every node. Returns whether anything changed.
  bool sweep();
  /// From now on, whatever reads `old` reads `value`.
  void replace(Value* old, Value* value);

  Vals node(const std::string& op, const Vals& inputs, Attributes attributes = {},
            size_t results = 1) override;
  /// A node that takes over the operator, name and location of `like`.
  Val variant_of(const Node& like, const Vals& inputs, Attributes attributes);

  /// How many inputs and outputs read `value`. During a sweep, some of them may be dead already.
  size_t uses(Val value) const { return value->id < uses_.size() ? uses_[value->id] : 0; }
  /// Whether `node` is in the graph being visited, and not in one around it.
  bool is_local(const Node& node) const {
    return node.id < homes_.size() && homes_[node.id] == graph_;
  }
  /// Whether `value` comes from the node that a rule is looking at.
  bool is_root(Val value) const { return value->producer == root_; }
  /// Whether a constant of `bytes` may stand for `node`, without making the file much larger.
  bool is_worth_storing(const Node& node, double bytes) const;
  const SimplifyOptions& options() const { return options_; }
  bool changed_rounding() const { return changed_rounding_; }
  Facts& declared() { return declared_; }

 private:
  /// Nodes are alike if they run the same operator on the same inputs, or give the same elements.
  struct Alike {
    size_t operator()(const Node* node) const;
    bool operator()(const Node* a, const Node* b) const;
  };

  void count_uses();
  void add_uses(const Value* value, int64_t count);
  Value* replacement_of(Value* value) const;
  /// Also merges a constant with its equals.
  Value* resolve(Value* value);
  void visit(Graph& graph);
  void place(Node& node);
  bool inline_decided_branch(Node& node);
  bool apply_rules(Node& node);
  bool share(Node& node);
  void drop(Node& node, const std::vector<Value*>& results);
  Vals build(Node& node);

  Facts& declared_;
  const SimplifyOptions& options_;
  Types types_;
  ConstantPool constants_;
  std::vector<Value*> replacements_;  // by value
  std::vector<size_t> uses_;          // by value
  std::vector<const Graph*> homes_;   // by node
  // Freeing a million entries one by one would scatter what is allocated next.
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_set<Node*, Alike, Alike> visible_{&arena_};
  Graph* graph_ = nullptr;
  const Node* root_ = nullptr;  // the node that a rule is looking at
  int nested_rules_ = 0;
  size_t placed_ = 0;
  bool changed_ = false;
  bool changed_rounding_ = false;
};

/// Whether running `node` twice on the same inputs is known to give the same results.
bool is_repeatable(const Node& node);
/// Whether a constant may replace `node`, if its inputs are constants.
bool is_foldable(const Node& node, const Model& model);
/// Empty unless the type and every size are fixed.
std::optional<double> bytes_of(const TensorType& type);

}  // namespace onnxport::passes
