#include "ops/inference.h"

#include "ops/shape_fault.h"

namespace onnxport {
namespace {

/// How many parts `e` has, counted to a small depth because shared parts would be exponential.
int weight(Expr e, int depth = 4) {
  int total = e.is_constant() ? 0 : 1;
  if (depth > 0)
    for (const Expr arg : e.args()) total += weight(arg, depth - 1);
  return total;
}

Dim broadcast_axis(Dim a, Dim b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  expect_fit(!a.is_constant() || !b.is_constant(), "the shapes do not broadcast");
  if (weight(b) < weight(a)) std::swap(a, b);
  return Builder::current().broadcast_size(a, b);
}

const ShapeRules& shape_rules() {
  static const ShapeRules rules = [] {
    ShapeRules all;
    add_elementwise_rules(all);
    add_layout_rules(all);
    add_indexing_rules(all);
    add_reduction_rules(all);
    add_network_rules(all);
    add_quantized_rules(all);
    add_generating_rules(all);
    return all;
  }();
  return rules;
}

std::string describe(const Request& request) {
  const auto type_of = [](Val input) { return input ? input->type.str() : "none"; };
  return fmt::format("while building {}({})", request.op, join(mapped(request.inputs, type_of)));
}

}  // namespace

bool has_shape_rule(std::string_view op) { return shape_rules().find(op) != nullptr; }

Types infer(const Request& request) {
  const ShapeRules::Rule rule = shape_rules().find(request.op);
  if (rule == nullptr) throw Error("bad-lowering", "the operator {} has no shape rule", request.op);
  try {
    expect(static_cast<bool>(request.input(0)), "the first input is missing");
    Types types = rule(request);
    expect(types.size() >= request.results, "too many results are asked for");
    types.resize(request.results);
    return types;
  } catch (Error& error) {
    error.note(describe(request));
    throw;
  }
}

Dims broadcast(const Dims& a, const Dims& b) {
  const size_t rank = std::max(a.size(), b.size());
  const Dims left = Dims(rank - a.size(), 1) + a, right = Dims(rank - b.size(), 1) + b;
  Dims shape(rank);
  std::ranges::transform(left, right, shape.begin(), broadcast_axis);
  return shape;
}

DType dtype_of(Sort sort) {
  if (sort == Sort::Bool) return DType::Bool;
  return sort == Sort::Real ? DType::Float64 : DType::Int64;
}

void expect(bool holds, std::string_view what) {
  if (!holds) throw Error("bad-lowering", "{}", what);
}

DType common_dtype(const Request& request, int64_t first, int64_t end) {
  const DType dtype = request.inputs.at(first).dtype();
  for (const Val input : part(request.inputs, first, end))
    expect(!input || input.dtype() == dtype, "the inputs' element types differ");
  return dtype;
}

std::optional<std::vector<Expr>> elements_in(const Tensor& tensor) {
  if (!is_plain(tensor.dtype()) || tensor.numel() > kMostElements) return std::nullopt;
  if (is_float(tensor.dtype())) return mapped(tensor.numbers(), Expr::real);
  return mapped(tensor.integers(), [&](int64_t n) {
    return tensor.dtype() == DType::Bool ? Expr::boolean(n != 0) : Expr(n);
  });
}

const std::vector<Expr>& elements_of(Val input) {
  expect(static_cast<bool>(input), "an input is missing");
  const auto& elements = input->elements;
  if (!elements)
    throw Error("data-dependent-shape", "the shape of this result depends on tensor values");
  return *elements;
}

Dims open_sizes(Dim count) {
  expect(count.is_constant() && count.integer() <= kMostElements, "the rank is unknown");
  return mapped(iota(0, count.integer()), [](int64_t) { return open_size(); });
}

Dims sizes_in(Val input) {
  expect(input && input.dtype() == DType::Int64 && input->type.ranked, "sizes must be int64");
  if (!input->elements) return open_sizes(input.numel());
  for (const Dim dim : *input->elements) {
    expect_fit(!dim.is_constant() || dim.integer() >= 0, "a size is negative");
    require(ge(dim, 0));
  }
  return *input->elements;
}

Ints integers_of(Val input) {
  const auto integers = fixed(elements_of(input));
  expect(!is_float(input.dtype()), "an input must hold integers");
  if (!integers) throw Error("bad-lowering", "an input that must be constant depends on sizes");
  return *integers;
}

std::optional<Ints> fixed(const Dims& dims) {
  if (!std::ranges::all_of(dims, &Expr::is_constant)) return std::nullopt;
  return mapped(dims, &Expr::integer);
}

int64_t wrap_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    throw ShapeFault(fmt::format("there is no axis {} at rank {}", axis, rank));
  return axis < 0 ? axis + rank : axis;
}

Ints wrap_axes(const Ints& axes, int64_t rank) {
  return mapped(axes, [&](int64_t axis) { return wrap_axis(axis, rank); });
}

int64_t axis_of(const Request& request, int64_t otherwise) {
  return wrap_axis(request.attribute("axis", otherwise), request.input(0).rank());
}

Ints axes_of(const Request& request, size_t input) {
  const int64_t rank = request.input(0).rank();
  return request.input(input) ? wrap_axes(integers_of(request.input(input)), rank) : iota(0, rank);
}

Ints order_of(const Request& request) {
  const Ints axes = iota(0, request.input(0).rank());
  Ints order = request.attribute("perm", Ints(axes.rbegin(), axes.rend()));
  expect_fit(std::ranges::is_permutation(order, axes), "`perm` is not an order of the axes");
  return order;
}

Dims measured_by(const Request& shape) {
  return part(shape.input(0).shape(), shape.attribute<int64_t>("start", 0),
              shape.attribute<int64_t>("end", INT64_MAX));
}

Dim unify(Dim a, Dim b) {
  if (a == b) return a;
  expect_fit(!a.is_constant() || !b.is_constant(), "sizes that must be equal differ");
  require(eq(a, b));
  return weight(b) < weight(a) ? b : a;
}

Dims unify(const Dims& a, const Dims& b) {
  expect_fit(a.size() == b.size(), "ranks that must be equal differ");
  Dims shape(a.size());
  std::ranges::transform(a, b, shape.begin(), [](Dim x, Dim y) { return unify(x, y); });
  return shape;
}

}  // namespace onnxport
