// Numbers that only the running file knows: sizes that depend on values, and values themselves.
#pragma once

#include "ops/builder.h"

namespace onnxport {

/// Gives each such number an anonymous symbol, a *reading*, and knows the tensor that holds it.
/// The same number of the same tensor always has the same symbol.
class OpenBuilder : public Builder {
 public:
  struct InOrder {
    bool operator()(Expr a, Expr b) const { return precedes(a, b); }
  };
  /// For each reading that is known here, a vector of one int64 or float64.
  using Sources = std::map<Expr, Val, InOrder>;

  /// What the scheduler must know of a loop, beside its node.
  struct LoopFacts {
    std::vector<Cond> in_pass;
    /// There is a first pass, so work that no pass changes may be done before it.
    bool is_entered = false;
  };

  using Builder::Builder;
  /// Throws Error if the current builder is of another kind.
  static OpenBuilder& current();

  Vals node(const std::string& op, const Vals& inputs, Attributes attributes = {},
            size_t results = 1) override;
  Dim open_size() override;

  /// A new reading of a tensor with one element, even if an expression for that is known. It is a
  /// condition for a bool. `is_size` promises that it is not negative.
  Expr read(Val tensor, bool is_size = false);
  bool has_readings() const { return !symbols_.empty() || !sizes_.empty(); }
  Sources& sources() { return sources_; }

  /// An int64 zero that cannot be computed unless the requirements hold. Empty if there are none.
  Val checked(const std::vector<Requirement>& requirements);

  int64_t loop_depth = 0;
  std::unordered_map<const Node*, LoopFacts> loops;

 protected:
  Val symbolic(const TensorType& type, const std::vector<Expr>& elements) override;

 private:
  /// The node being built, and the sizes that its shape rule has opened.
  struct Opening {
    const std::string& op;
    const Vals& inputs;
    const Attributes& attributes;
    Dims sizes;
  };

  std::string next_name();
  void define_sizes(const Opening& opening, const Vals& results);

  Sources sources_;
  Opening* opening_ = nullptr;
  std::map<std::pair<const Value*, bool>, Expr> symbols_;
  std::map<std::pair<const Node*, size_t>, Dim> sizes_;
};

/// The value of a tensor with one element, as `item()` gives it.
Expr number_in(Val tensor);

/// Whether it comes from `Builder::sizes`.
bool is_sizes(Val value);
/// The node that gives its input `elements`. It never reaches a file.
constexpr const char* kComputedSizes = "onnxport::Sizes";
/// The node behind `checked`: it takes a bool, and has the name for its failure in "text".
constexpr const char* kCheck = "onnxport::Check";

}  // namespace onnxport
