// One node as a rule sees it, and the nodes that the rule builds in its place.
#pragma once

#include "ops/ops.h"
#include "ops/size_nodes.h"

namespace onnxport::opset {

class Limits;

/// What all the rewrites of one model share.
struct Context {
  Model& model;
  Facts& facts;
  /// The opset in which the model came.
  int source = kOpset;
  /// What the runtime demands beyond ONNX; may be null.
  const Limits* limits = nullptr;
  std::unordered_multimap<size_t, Value*> small_constants = {};

  /// Equal small tensors give the same value.
  Value* constant(const Tensor& tensor);
};

/// Gives up on a node. `reason` is about the node, as in "its axes are not constant".
[[noreturn]] void refuse(const std::string& reason);
void need(bool holds, const std::string& reason);

/// Also builds elementwise operators on values of unknown rank.
class FormulaBuilder : public Builder {
 public:
  using Builder::Builder;

  Vals node(const std::string& op, const Vals& inputs, Attributes attributes,
            size_t results) override;
  /// A formula demands only what its node did, and nothing is gained by noting that.
  void require(Cond /*cond*/) override {}
};

/// While it lives, the functions in ops.h build with it. Formulas get stand-ins for the node's
/// inputs, whose sizes are read from the inputs themselves at run time.
class Rewrite {
 public:
  Rewrite(Context& context, Node& node);

  Node& node;

  /// Whether the model is older than `opset`, so that its nodes use nothing added since.
  bool predates(int opset) const { return context_.source < opset; }
  /// For conditions on the types of `node` itself, rather than on those of stand-ins.
  bool holds(Cond cond) const { return context_.facts.holds_in_ranges(cond); }
  bool wants(size_t output) const;
  /// Whether the runtime runs a Loop that ends by its condition.
  bool may_loop() const;
  /// Whether a runtime's limits apply, and not only those of an opset.
  bool has_limits() const { return context_.limits != nullptr; }

  // Inputs are empty if left out.
  /// Of known element type and rank.
  Val input(size_t i);
  /// Of known element type; only for elementwise operators and `opaque`.
  Val any_rank(size_t i);
  /// Nothing need be known of these.
  Val operand(size_t i);
  Vals operands();
  /// Empty unless the input is there and constant.
  std::optional<Ints> integers(size_t i) const;

  // Attributes that are left out have their schema's default.
  bool has(const std::string& key) const { return node.attributes.contains(key); }
  int64_t integer(const std::string& key) const { return attribute<int64_t>(key); }
  double number(const std::string& key) const { return attribute<double>(key); }
  std::string text(const std::string& key) const { return attribute<std::string>(key); }
  Ints list(const std::string& key) const { return attribute<Ints>(key); }
  template <typename T>
  T attribute(const std::string& key) const {
    const T* value = std::get_if<T>(&stated(key));
    if (value == nullptr)
      refuse("its attribute `" + key + "` has no fixed value of the right kind");
    return *value;
  }
  /// For attributes with no default, or that only some versions have.
  template <typename T>
  T attribute(const std::string& key, T otherwise) const {
    return has(key) ? attribute<T>(key) : otherwise;
  }

  /// A node with no shape rule for these inputs. Its sizes are read at run time.
  Val opaque(const std::string& op, const Vals& inputs, Attributes attributes, DType dtype,
             std::optional<int64_t> rank = std::nullopt);
  Val shape_of(Val x);
  /// The elements of an integer tensor of fixed shape, none of which is negative.
  Dims sizes_in(Val x);
  /// The same for elements of either sign.
  Dims integers_in(Val x);

  /// One pass gives whether to go on, the next state, and then any slices to be stacked.
  using Pass = std::function<Vals(Val iteration, const Vals& state)>;
  /// The last state and the stacks, of a Loop of at most `count` passes. Loops do not nest.
  Vals loop(Dim count, const Vals& initial, const Pass& pass);

  /// The results of the same operator on other inputs, whose types are left unknown.
  Vals again(const Vals& inputs);
  /// Like `again`, but edits the node and returns nothing if the new inputs need no nodes.
  Vals with_inputs(const Vals& inputs);

  /// The nodes behind `results`, in order. They take over the node's outputs.
  std::vector<Node*> finish(const Vals& results);

 private:
  const Attribute& stated(const std::string& key) const;
  Dim size_at(Val vector, int64_t position);
  Expr restated(Expr e) const;
  Value* place(Val value);
  void place(Node& built);

  Context& context_;
  Facts facts_{{}, {}};
  FormulaBuilder builder_;
  SizeNodes sizes_;
  std::unordered_map<const Value*, Value*> stand_ins_;
  std::unordered_map<const Value*, Value*> placed_;  // what each value is in the model
  std::unordered_map<Dim, Dim> own_sizes_, model_sizes_;
  std::unordered_map<const Value*, Graph*> loop_of_;
  std::vector<Node*> nodes_;
};

/// A node whose result type the caller knows.
Val typed(const std::string& op, const Vals& inputs, Attributes attributes, const TensorType& type);

}  // namespace onnxport::opset
