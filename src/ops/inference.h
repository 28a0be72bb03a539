// What the shape rules and the folds share with each other and with the passes.
#pragma once

#include "ops/ops.h"
#include "ops/rules.h"

namespace onnxport {

using Types = std::vector<TensorType>;

/// A rule gives the types of all the operator's results; those not asked for are dropped.
class ShapeRules {
 public:
  using Rule = Types (*)(const Request&);

  void add(std::initializer_list<std::string_view> ops, Rule rule) {
    for (const std::string_view name : ops) rules_.emplace(name, rule);
  }
  /// Null for an unknown operator.
  Rule find(std::string_view name) const {
    const auto found = rules_.find(name);
    return found == rules_.end() ? nullptr : found->second;
  }

 private:
  std::unordered_map<std::string_view, Rule> rules_;
};

void add_elementwise_rules(ShapeRules& rules);
void add_layout_rules(ShapeRules& rules);
void add_indexing_rules(ShapeRules& rules);
void add_reduction_rules(ShapeRules& rules);
void add_network_rules(ShapeRules& rules);
void add_quantized_rules(ShapeRules& rules);
void add_generating_rules(ShapeRules& rules);

bool has_shape_rule(std::string_view op);

/// Throws unless `holds`: the lowering has built something that ONNX does not allow.
void expect(bool holds, std::string_view what);

/// The one element type of the inputs from `first` up to `end`.
DType common_dtype(const Request& request, int64_t first = 0, int64_t end = INT64_MAX);
/// Those of a small tensor of a plain type.
std::optional<std::vector<Expr>> elements_in(const Tensor& tensor);
/// The elements of an input that decides a shape.
const std::vector<Expr>& elements_of(Val input);
/// The sizes that an input lists, or as many open ones if its elements are unknown.
Dims sizes_in(Val input);
inline Dim open_size() { return Builder::current().open_size(); }
Dims open_sizes(Dim count);
/// The elements of an input that must be constant.
Ints integers_of(Val input);
/// Empty unless every one is a constant.
std::optional<Ints> fixed(const Dims& dims);

int64_t wrap_axis(int64_t axis, int64_t rank);
Ints wrap_axes(const Ints& axes, int64_t rank);
/// The `axis` attribute, as an axis of the first input.
int64_t axis_of(const Request& request, int64_t otherwise);
/// The axes that an optional input lists; all of the first input's if it is left out.
Ints axes_of(const Request& request, size_t input);
/// The `perm` attribute of a Transpose.
Ints order_of(const Request& request);
/// The sizes that a Shape reads.
Dims measured_by(const Request& shape);

/// Requires that two sizes are equal, and gives the simpler.
Dim unify(Dim a, Dim b);
Dims unify(const Dims& a, const Dims& b);
inline Dim smaller(Dim a, Dim b) { return facts().simplify(min(a, b)); }
inline Dim larger(Dim a, Dim b) { return facts().simplify(max(a, b)); }

/// What a Slice takes from one axis: `count` positions from `begin`.
struct Cut {
  int64_t axis;
  Dim begin, step, count;
};
std::vector<Cut> cuts_of(const Request& slice);

/// The result of a Reshape whose input may have any rank.
Dims reshaped_by(const Request& reshape);
Dims matrix_product(Val a, Val b);
Dims convolved(const Request& request, Val weight);

/// An input, or fewer nodes, that give the same result.
std::optional<Val> shortcut(const Request& request, const TensorType& result);
/// The result's elements, if they are few and follow from the inputs' elements.
std::optional<std::vector<Expr>> result_elements(const Request& request, const TensorType& result);
/// The result as sizes, a constant or a node that has elements, if it is small and follows from the
/// inputs' elements.
std::optional<Val> evaluate(const Request& request, const TensorType& result);

}  // namespace onnxport
