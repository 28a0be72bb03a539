// Other ways to say what a runtime gets wrong in its usual form.
#include <cmath>

#include "aten/numerics.h"
#include "opset/for_runtimes.h"

namespace onnxport::opset {
namespace {

Vals greater_swapped(Rewrite& n) { return {n.any_rank(1) > n.any_rank(0)}; }

/// Infinity minus itself is NaN, which is not greater either.
Vals positive_difference(Rewrite& n) {
  const Val a = n.any_rank(0), b = n.any_rank(1);
  const auto is_single = [](Val x) { return x->type.ranked && x.numel() == 1; };
  if (!is_float(a.dtype()) || is_single(a) || is_single(b)) return {};
  return {a - b > 0};
}

Vals with_full_else(Rewrite& n) {
  const Val otherwise = n.input(2);
  const Dims shape = op("Where", {n.input(0), n.input(1), otherwise}).shape();
  if (otherwise.numel() == 1 || otherwise.shape() == shape) return {};
  return n.again({n.input(0), n.input(1), expand(otherwise, shape)});
}

Vals is_not_zero(Rewrite& n) {
  const Val x = n.any_rank(0);
  if (n.integer("to") != static_cast<int64_t>(DType::Bool) || x.dtype() == DType::Bool) return {};
  return {is_float(x.dtype()) ? ~((x >= 0) & (x <= 0)) : ~equal(x, 0)};
}

/// Between numbers that are not negative, C's remainder and Python's are the same.
Vals remainder_of_magnitudes(Rewrite& n) {
  const Val a = n.any_rank(0), b = n.any_rank(1);
  if (n.integer("fmod") == 0 || !is_float(a.dtype())) return {};
  return {op("Mod", {op("Abs", {a}), op("Abs", {b})}, {{"fmod", 1}}) * op("Sign", {a})};
}

/// Exp never overflows in this form.
Vals softplus(Rewrite& n) {
  const Val x = n.any_rank(0);
  return {op("Relu", {x}) + log_one_plus(op("Exp", {-op("Abs", {x})}))};
}

Vals shrink(Rewrite& n) {
  const Val x = n.any_rank(0);
  need(is_float(x.dtype()), "it shrinks integers");
  const double limit = n.number("lambd"), bias = n.number("bias");
  return {where(x < -limit, x + bias, where(x > limit, x - bias, 0))};
}

Vals sloped_relu(Rewrite& n) {
  const Val x = n.any_rank(0);
  return {where(x < 0, x * n.any_rank(1), x)};
}

Vals in_pairs(Rewrite& n) {
  const bool is_extreme = n.node.op == "Max" || n.node.op == "Min";
  const int64_t count = std::ssize(n.node.inputs);
  if (is_extreme && count == 2) return {};
  Val y = n.any_rank(0);
  for (const int64_t i : iota(1, count)) y = op(is_extreme ? n.node.op : "Add", {y, n.any_rank(i)});
  return {n.node.op == "Mean" ? y / count : y};
}

/// Converters take a constant that is added to a product for its bias, whatever its shape.
Vals subtract_negated(Rewrite& n) {
  Val x = n.any_rank(0), bias = n.any_rank(1);
  if (x->constant) std::swap(x, bias);
  if (!is_float(x.dtype()) || !bias->constant) return {};
  return {(x->type.ranked && x.rank() < bias.rank() ? with_rank(x, bias.rank()) : x) - (-bias)};
}

Vals by_sum(Rewrite& n) {
  if (n.operand(1) && !n.integers(1)) return {};
  const Val x = full_precision(n.input(0));
  Ints axes = n.integers(1).value_or(Ints{});
  if (axes.empty() && n.integer("noop_with_empty_axes") == 0) axes = iota(0, x.rank());
  const auto sum = [&](Val terms) {
    return reduce("ReduceSum", terms, axes, n.integer("keepdims") != 0);
  };
  const std::string& name = n.node.op;
  if (name == "ReduceL1") return {cast(sum(op("Abs", {x})), n.input(0).dtype())};
  if (name == "ReduceSumSquare") return {cast(sum(x * x), n.input(0).dtype())};
  if (name == "ReduceMean") {
    const Dim count = product(mapped(axes, [&](int64_t axis) { return x.dim(axis); }));
    return {cast(sum(x) / count, n.input(0).dtype())};
  }
  need(is_float(x.dtype()), "it reduces integers");
  return {cast(name == "ReduceL2" ? op("Sqrt", {sum(x * x)}) : op("Log", {sum(x)}),
               n.input(0).dtype())};
}

Vals keep_and_squeeze(Rewrite& n) {
  const auto axes = n.integers(1);
  if (n.integer("keepdims") != 0 || !axes || axes->empty()) return {};
  return {op("Squeeze", {reduce(n.node.op, n.input(0), *axes, true), ints(*axes)})};
}

/// For runtimes whose search starts at the lowest finite number, or the highest.
Vals extreme_or_infinity(Rewrite& n) {
  const Val x = n.any_rank(0);
  const bool is_max = n.node.op == "ReduceMax";
  const char* bound = is_max ? "Max" : "Min";
  const Node* source = n.node.inputs[0]->producer;
  if (x.dtype() != DType::Float32 || (source != nullptr && source->op == bound)) return {};
  const double end = is_max ? -kInfinity : kInfinity;
  const Val last =
      scalar(Expr::real(std::copysign(std::numeric_limits<float>::max(), end)), x.dtype());
  const auto reduced = [&](const std::string& name, Val data) {
    return n.opaque(name, Vals{data} + part(n.operands(), 1), n.node.attributes, x.dtype());
  };
  const Val others = reduced("ReduceSum", cast(is_max ? x > end : x < end, x.dtype()));
  return {where(others > 0, reduced(n.node.op, typed(bound, {x, last}, {}, x->type)), end)};
}

Vals empty_made_at_run_time(Rewrite& n) {
  const auto is_empty = [](Val x) { return x && x->constant && x->constant->numel() == 0; };
  const Vals inputs = n.operands();
  if (std::ranges::none_of(inputs, is_empty)) return {};
  return n.again(mapped(inputs, [&](Val x) {
    return is_empty(x) ? typed("ConstantOfShape", {ints(x->constant->shape())},
                               {{"value", Tensor::of(x.dtype(), {1}, Ints{0})}}, x->type)
                       : x;
  }));
}

Vals unit_length(Rewrite& n) {
  const Val x = n.input(0);
  const Val length =
      reduce(n.integer("p") == 1 ? "ReduceL1" : "ReduceL2", x, {n.integer("axis")}, true);
  return {x / where(length > 0, length, length + 1)};  // NaN stays
}

Vals first_largest(Rewrite& n) {
  const Val x = n.input(0);
  const int64_t axis = from_front(n.integer("axis"), x.rank());
  return {cast(equal(op("ArgMax", {x}, {{"axis", axis}, {"keepdims", 1}}),
                     along(arange(x.dim(axis)), axis, x.rank())),
               x.dtype())};
}

Vals one_hot(Rewrite& n) {
  const Val indices = cast(n.input(0), DType::Int64), values = n.input(2);
  const int64_t rank = indices.rank() + 1, axis = from_front(n.integer("axis"), rank);
  const Dim depth = n.sizes_in(n.input(1)).at(0);
  const Val is_hot =
      equal(unsqueeze(wrapped(indices, depth), axis), along(arange(depth), axis, rank));
  return {where(is_hot, pick(values, 0, 1), pick(values, 0, 0))};
}

/// A limit on the wrong side of the start moves to the start.
Vals range_forwards(Rewrite& n) {
  const Node* bound = n.node.inputs[1]->producer;
  const bool is_done = bound != nullptr && (bound->op == "Max" || bound->op == "Min") &&
                       contains(bound->inputs, n.node.inputs[0]);
  if (is_done) return {};
  const Val start = n.input(0), limit = n.input(1), step = n.input(2);
  const auto known = known_number(step);
  need(known.has_value(), "its step is not constant");
  return n.again({start, typed(*known > 0 ? "Max" : "Min", {limit, start}, {}, limit->type), step});
}

}  // namespace

void add_detour_rules(Rules& rules) {
  rules.formula({"Less"}, for_runtimes<greater_swapped>);
  rules.formula({"Greater"}, for_runtimes<positive_difference>);
  rules.formula({"Where"}, for_runtimes<with_full_else>);
  rules.formula({"Cast"}, for_runtimes<is_not_zero>);
  rules.formula({"Mod"}, for_runtimes<remainder_of_magnitudes>);
  rules.formula({"Softplus"}, for_runtimes<softplus>);
  rules.formula({"Shrink"}, for_runtimes<shrink>);
  rules.formula({"PRelu"}, for_runtimes<sloped_relu>);
  rules.formula({"Max", "Mean", "Min", "Sum"}, for_runtimes<in_pairs>);
  rules.formula({"Add"}, for_runtimes<subtract_negated>);
  rules.formula({"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceMean", "ReduceSumSquare"},
                for_runtimes<by_sum>);
  rules.formula(kReductions, for_runtimes<keep_and_squeeze>);
  rules.formula({"Gather", "GatherElements", "Identity"}, for_runtimes<empty_made_at_run_time>);
  rules.formula({"ReduceMax", "ReduceMin"}, for_runtimes<extreme_or_infinity>);
  rules.formula({"LpNormalization"}, for_runtimes<unit_length>);
  rules.formula({"Hardmax"}, for_runtimes<first_largest>);
  rules.formula({"OneHot"}, for_runtimes<one_hot>);
  rules.formula({"Range"}, for_runtimes<range_forwards>);
}

}  // namespace onnxport::opset
