// Tensors made from sizes and numbers. Uninitialised ones hold zeros.
#include "aten/factory.h"

#include <numbers>

#include "aten/table.h"

namespace onnxport {
namespace {

Val filled(ResultType dtype, const Dims& shape, const Operand& value) {
  return expand(value.as(dtype), shape);
}

Val range(ResultType dtype, Expr start, Expr end, Expr step) {
  const auto is_whole = [](Expr e) { return e.sort() != Sort::Real; };
  require(select(gt(step, 0), le(start, end), lt(step, 0) & ge(start, end)));
  if (is_whole(start) && is_whole(end) && is_whole(step)) {
    const Val whole =
        op("Range", mapped(Dims{start, end, step}, [](Dim e) { return scalar(e, DType::Int64); }));
    return cast(whole, dtype);
  }
  // Range would add up its rounding errors. PyTorch multiplies, in the widest type of the kind.
  const Val positions = arange(facts().simplify(ceil(true_div(end - start, step))));
  return cast(start + step * cast(positions, is_float(dtype) ? DType::Float64 : DType::Int64),
              dtype);
}

Val logspace(ResultType dtype, const Operand& start, const Operand& end, Dim steps, Expr base) {
  const Val exponents = linspace(DType::Float64, start.as(dtype), end.as(dtype), steps);
  return cast(elementwise("Pow", {base, exponents}), dtype);
}

Val eye(ResultType dtype, Dim rows, Dim columns) {
  require(ge(rows, 0) & ge(columns, 0));
  return cast(equal(unsqueeze(arange(rows), 1), arange(columns)), dtype);
}

/// A window of the cosine family, in which `terms` weigh 1, cos(t), cos(2t) and so on.
Val cosine_window(DType dtype, Dim length, bool periodic, const std::vector<double>& terms) {
  const DType real = dtype == DType::Float64 ? dtype : DType::Float32;
  const Expr step =
      true_div(Expr::real(2 * std::numbers::pi), max(periodic ? length : length - 1, 1));
  const Val angle = cast(arange(length), real) * step;
  Val window = scalar(Expr::real(terms[0]), real);
  for (const int64_t i : iota(1, std::ssize(terms)))
    window = window + terms[i] * op("Cos", {angle * i});
  return cast(where(scalar(eq(length, 1), DType::Bool), 1, window), dtype);
}

}  // namespace

Val linspace(DType dtype, const Operand& start, const Operand& end, Dim steps) {
  require(ge(steps, 0));
  const DType real = is_float(dtype) && dtype != DType::Float64 ? DType::Float32 : DType::Float64;
  const Val first = cast(start.as(dtype), real), last = cast(end.as(dtype), real);
  const Val step = (last - first) / facts().simplify(max(steps - 1, 1));
  const Val i = cast(arange(steps), real);
  // Each half is measured from its own end, so that both ends are exact.
  const Val in_front = i < facts().simplify(max(floor_div(steps, 2), 1));
  return cast(where(in_front, first + step * i, last - step * (steps - 1 - i)), dtype);
}

void add_factory_lowerings(Table& table) {
  struct Uniform {
    const char *sized, *like, *beside;
    int value;
  };
  for (const Uniform each :
       {Uniform{"zeros empty.memory_format", "zeros_like empty_like", "new_zeros new_empty", 0},
        {"ones", "ones_like", "new_ones", 1}}) {
    const int value = each.value;
    table.add(each.sized,
              [=](ResultType dtype, const Dims& shape) { return full(shape, value, dtype); });
    table.add(each.like, [=](ResultType dtype, Val x) { return full(x.shape(), value, dtype); });
    table.add(each.beside, [=](ResultType dtype, Ignored /*self*/, const Dims& shape) {
      return full(shape, value, dtype);
    });
  }
  table.add("full", filled);
  table.add(
      "full_like", +[](ResultType dtype, Val x, const Operand& value) {
        return filled(dtype, x.shape(), value);
      });
  table.add(
      "new_full", +[](ResultType dtype, Ignored /*self*/, const Dims& shape, const Operand& value) {
        return filled(dtype, shape, value);
      });
  table.add(
      "scalar_tensor", +[](ResultType dtype, const Operand& value) { return value.as(dtype); });

  table.add("arange", +[](ResultType dtype, Expr end) { return range(dtype, 0, end, 1); });
  table.add(
      "arange.start",
      +[](ResultType dtype, Expr start, Expr end) { return range(dtype, start, end, 1); });
  table.add("arange.start_step", range);
  table.add(
      "linspace linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor",
      +[](ResultType dtype, const Operand& start, const Operand& end, Dim steps) {
        return linspace(dtype, start, end, steps);
      });
  table.add("logspace logspace.Tensor_Tensor logspace.Tensor_Scalar logspace.Scalar_Tensor",
            logspace);
  table.add("eye", +[](ResultType dtype, Dim size) { return eye(dtype, size, size); });
  table.add("eye.m", eye);

  for (const auto& [name, terms] : {std::pair{"hann_window", std::vector{0.5, -0.5}},
                                    {"hamming_window", {0.54, -0.46}},
                                    {"blackman_window", {0.42, -0.5, 0.08}}}) {
    table.add(name, [terms = terms](ResultType dtype, Dim length) {
      return cosine_window(dtype, length, true, terms);
    });
    table.add(fmt::format("{}.periodic", name),
              [terms = terms](ResultType dtype, Dim length, bool periodic) {
                return cosine_window(dtype, length, periodic, terms);
              });
  }
}

}  // namespace onnxport
