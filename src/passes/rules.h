// What rewrite rules are written with. Private to this layer.
#pragma once

#include "ops/inference.h"
#include "passes/rewriter.h"

namespace onnxport::passes {

/// A node as a rule sees it, or none.
class Op {
 public:
  Op() = default;
  explicit Op(const Node* node) : node_(node), inputs_(node->inputs.begin(), node->inputs.end()) {}

  explicit operator bool() const { return node_ != nullptr; }
  const Node* operator->() const { return node_; }
  const Vals& inputs() const { return inputs_; }
  /// Empty if left out.
  Val operator[](size_t input) const { return request().input(input); }
  Val result() const { return node_->outputs[0]; }
  int64_t integer(const std::string& key, int64_t otherwise) const {
    return node_->attribute(key, otherwise);
  }
  Request request() const { return {node_->op, inputs_, node_->attributes, node_->outputs.size()}; }

  /// The same operator under the same name, with other inputs and some other attributes.
  Val with(const Vals& inputs, Attributes changed = {},
           std::initializer_list<const char*> removed = {}) const;

 private:
  const Node* node_ = nullptr;
  Vals inputs_;
};

/// A rule gives a simpler way to its node's first result, or nothing. It builds only once it has
/// matched, and a condition holds only when proved. It runs only if no other result is read.
struct Rule {
  std::string_view name;
  std::vector<std::string_view> ops;  // empty for all
  Val (*apply)(const Op&);
  bool rounds = false;  // whether the result may differ in its last bits
};
using Rules = std::vector<Rule>;

Rules constant_rules();
Rules layout_rules();
Rules size_rules();
Rules layer_rules();
Rules composite_rules();
/// In the order in which they are tried.
const Rules& all_rules();
const std::vector<const Rule*>& rules_for(const std::string& op);

inline Rewriter& rewriter() { return static_cast<Rewriter&>(Builder::current()); }

/// The `op` node whose first result is `x`.
Op made_by(Val x, std::string_view op);
/// The same, if it is in this graph and nothing else reads `x`, so that it goes away with its
/// reader.
Op only_for(Val x, std::string_view op);
/// Tries `match(a, b)` on the two inputs, and also the other way round.
template <typename Match>
auto in_either_order(const Op& op, Match match) {
  if (auto found = match(op[0], op[1])) return found;
  return match(op[1], op[0]);
}

/// Whether the opset to be written has `op` for inputs of this type.
bool is_available(std::string_view op, DType dtype);
/// Whether the rank and the element type of each are known. Inputs left out do not count.
bool are_typed(const Vals& values);
/// The value of a constant that has one element.
std::optional<double> number_in(Val x);
/// The elements of a small constant of integers.
std::optional<Ints> integers_in(Val x);
/// Whether a Dropout may drop anything.
bool is_training(const Node& dropout);

}  // namespace onnxport::passes
