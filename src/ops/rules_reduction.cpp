// Shape rules of operators that sum or search along axes, matrix products among them.
#include "ops/inference.h"
#include "ops/shape_fault.h"

namespace onnxport {
namespace {

Dims reduced(const Request& r, const Ints& axes) {
  const bool keep_axes = r.attribute<int64_t>("keepdims", 1) != 0;
  Dims shape;
  for (const int64_t axis : iota(0, r.input(0).rank())) {
    if (!contains(axes, axis)) {
      shape.push_back(r.input(0).dim(axis));
    } else if (keep_axes) {
      shape.emplace_back(1);
    }
  }
  return shape;
}

Types reduce(const Request& r) {
  expect(!r.attributes.contains("axes"), "the axes must be an input");
  const Ints axes = r.input(1) ? axes_of(r, 1) : Ints{};
  if (axes.empty() && r.attribute<int64_t>("noop_with_empty_axes", 0) != 0)
    return {r.input(0)->type};
  return {{r.input(0).dtype(), reduced(r, axes.empty() ? iota(0, r.input(0).rank()) : axes)}};
}

Types arg_extreme(const Request& r) {
  const int64_t axis = axis_of(r, 0);
  require(ge(r.input(0).dim(axis), 1));
  return {{DType::Int64, reduced(r, {axis})}};
}

Types top_k(const Request& r) {
  Dims shape = r.input(0).shape();
  const Dim k = sizes_in(r.input(1)).at(0);
  require(ge(k, 0) & le(k, shape[axis_of(r, -1)]));
  shape[axis_of(r, -1)] = k;
  return {{r.input(0).dtype(), shape}, {DType::Int64, shape}};
}

Types matmul(const Request& r) {
  return {{common_dtype(r), matrix_product(r.input(0), r.input(1))}};
}

Types gemm(const Request& r) {
  const Val a = r.input(0), b = r.input(1), bias = r.input(2);
  expect_fit(a.rank() == 2 && b.rank() == 2, "both factors must be matrices");
  const int64_t rows = r.attribute<int64_t>("transA", 0), inner = r.attribute<int64_t>("transB", 0);
  unify(a.dim(1 - rows), b.dim(inner));
  const Dims shape = {a.dim(rows), b.dim(1 - inner)};
  if (bias) unify(shape, broadcast(shape, bias.shape()));
  return {{common_dtype(r), shape}};
}

/// The sizes that the labels of an Einsum stand for. The ellipsis is one label with many sizes.
class Labels {
 public:
  static constexpr char kEllipsis = '.';

  void bind(std::string_view term, const Dims& shape) {
    const int64_t spare = std::ssize(shape) - std::ssize(term);
    expect_fit(contains(term, kEllipsis) ? spare >= -1 : spare == 0,
               "a term does not fit its input's rank");
    int64_t axis = 0;
    for (const char label : term) {
      const int64_t count = label == kEllipsis ? spare + 1 : 1;
      sizes_[label] = broadcast(sizes_[label], part(shape, axis, axis + count));
      ++uses_[label];
      axis += count;
    }
  }

  /// With no `->`: the ellipsis, then the labels used once, in alphabetical order.
  std::string implicit_result() const {
    std::string term;
    for (const auto& [label, uses] : uses_)
      if (label == kEllipsis || uses == 1) term += label;
    return term;
  }

  Dims shape_of(std::string_view term) {
    Dims shape;
    for (const char label : term) shape = shape + sizes_[label];
    return shape;
  }

 private:
  std::map<char, Dims> sizes_;
  std::map<char, int> uses_;
};

Types einsum(const Request& r) {
  const auto equation = r.attribute<std::string>("equation", "");
  std::vector<std::string> terms(1);
  for (const char letter : equation) {
    if (letter == ',' || letter == '>') {
      terms.emplace_back();
    } else if (letter != ' ' && letter != '-' && !(letter == '.' && terms.back().ends_with('.'))) {
      terms.back() += letter;
    }
  }
  const bool names_result = contains(equation, '>');
  expect_fit(terms.size() == r.inputs.size() + (names_result ? 1 : 0), "each input needs one term");
  Labels labels;
  for (size_t i = 0; i < r.inputs.size(); ++i) labels.bind(terms[i], r.input(i).shape());
  return {
      {common_dtype(r), labels.shape_of(names_result ? terms.back() : labels.implicit_result())}};
}

}  // namespace

Dims matrix_product(Val a, Val b) {
  expect_fit(a.rank() > 0 && b.rank() > 0, "a scalar is not a matrix");
  unify(a.dim(-1), b.dim(b.rank() > 1 ? -2 : -1));
  Dims shape = broadcast(part(a.shape(), 0, -2), part(b.shape(), 0, -2));
  if (a.rank() > 1) shape.push_back(a.dim(-2));
  if (b.rank() > 1) shape.push_back(b.dim(-1));
  return shape;
}

void add_reduction_rules(ShapeRules& rules) {
  rules.add({"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean",
             "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare"},
            reduce);
  rules.add({"ArgMax", "ArgMin"}, arg_extreme);
  rules.add({"TopK"}, top_k);
  rules.add({"MatMul"}, matmul);
  rules.add({"Gemm"}, gemm);
  rules.add({"Einsum"}, einsum);
}

}  // namespace onnxport
