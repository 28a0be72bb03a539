#include "ops/compute.h"

#include <cmath>
#include <cstring>

#include "ops/inference.h"

namespace onnxport {
namespace {

using Computed = std::optional<Tensor>;

/// Arithmetic widens every operand to 8 bytes an element.
constexpr int64_t kMostComputedElements = int64_t{1} << 23;

const Tensor& tensor_in(const Request& r, size_t input) { return r.input(input)->constant.value(); }

int64_t count_of(const Ints& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

Tensor view(const Tensor& base, Ints shape, Ints strides, int64_t offset = 0) {
  return {base.dtype(), std::move(shape), std::move(strides),
          base.data() + offset * static_cast<int64_t>(size_of(base.dtype())),
          std::make_shared<Tensor>(base)};
}

Tensor expanded(const Tensor& tensor, const Ints& shape) {
  Ints strides(shape.size(), 0);
  for (int64_t back = 1; back <= std::ssize(tensor.shape()); ++back)
    if (tensor.shape().end()[-back] != 1) strides.end()[-back] = tensor.strides().end()[-back];
  return view(tensor, shape, strides);
}

/// Takes the pieces' rows in turn; a row is all that lies under one index of the axes before
/// `axis`.
Tensor joined(const std::vector<Tensor>& pieces, int64_t axis, const Ints& shape) {
  const int64_t rows = count_of(part(shape, 0, axis));
  const size_t width = count_of(part(shape, axis)) * size_of(pieces[0].dtype());
  const auto bytes = std::make_shared<std::string>(rows * width, '\0');
  size_t offset = 0;
  for (const Tensor& piece : pieces) {
    const Tensor flat = piece.reshaped({piece.numel()});
    const size_t length = flat.byte_size() / rows;
    for (int64_t row = 0; row < rows && length > 0; ++row)
      std::memcpy(bytes->data() + row * width + offset, flat.data() + row * length, length);
    offset += length;
  }
  return Tensor::of_bytes(pieces[0].dtype(), shape, *bytes, bytes);
}

Computed moved(const Request& r, const Ints& shape) {
  Tensor x = tensor_in(r, 0);
  if (r.op == "Reshape" || r.op == "Squeeze" || r.op == "Unsqueeze" || r.op == "Flatten")
    return x.numel() == count_of(shape) ? Computed(x.reshaped(shape)) : std::nullopt;
  if (r.op == "Transpose") return x.permuted(order_of(r));
  if (r.op == "Expand") return expanded(x, shape);
  if (r.op == "ConstantOfShape") {
    const Tensor value = r.attribute("value", Tensor::of(DType::Float32, {1}, Ints{0}));
    return value.numel() == 1 ? Computed(expanded(value.reshaped({}), shape)) : std::nullopt;
  }
  if (r.op == "Slice") {
    for (const Cut& cut : cuts_of(r))
      x = sliced(x, cut.axis, cut.begin.integer(), cut.count.integer(), cut.step.integer());
    return x;
  }
  if (r.op == "Concat")
    return joined(mapped(r.inputs, [](Val each) { return each->constant.value(); }), axis_of(r, 0),
                  shape);
  if (r.op != "Gather") return std::nullopt;
  const int64_t axis = axis_of(r, 0);
  const auto pick = [&](int64_t index) {
    return sliced(x, axis, wrap_axis(index, x.shape()[axis]), 1);
  };
  return joined(mapped(tensor_in(r, 1).integers(), pick), axis, shape);
}

template <typename T>
using Formulas = std::unordered_map<std::string_view, T (*)(const T*)>;

template <typename T>
Formulas<T> with_common_formulas(Formulas<T> table) {
  table.merge(Formulas<T>{
      {"Equal", [](const T* x) -> T { return x[0] == x[1]; }},
      {"Less", [](const T* x) -> T { return x[0] < x[1]; }},
      {"LessOrEqual", [](const T* x) -> T { return x[0] <= x[1]; }},
      {"Greater", [](const T* x) -> T { return x[0] > x[1]; }},
      {"GreaterOrEqual", [](const T* x) -> T { return x[0] >= x[1]; }},
      {"Where", [](const T* x) { return x[0] != 0 ? x[1] : x[2]; }},
      {"Cast", [](const T* x) { return x[0]; }},
  });
  return table;
}

/// Rounding these from a double gives exactly what a narrower float would.
const Formulas<double>& real_formulas() {
  static const auto table = with_common_formulas<double>({
      {"Add", [](const double* x) { return x[0] + x[1]; }},
      {"Sub", [](const double* x) { return x[0] - x[1]; }},
      {"Mul", [](const double* x) { return x[0] * x[1]; }},
      {"Div", [](const double* x) { return x[0] / x[1]; }},
      {"Neg", [](const double* x) { return -x[0]; }},
      {"Abs", [](const double* x) { return std::abs(x[0]); }},
      {"Sqrt", [](const double* x) { return std::sqrt(x[0]); }},
      {"Reciprocal", [](const double* x) { return 1 / x[0]; }},
      {"Floor", [](const double* x) { return std::floor(x[0]); }},
      {"Ceil", [](const double* x) { return std::ceil(x[0]); }},
  });
  return table;
}

/// Tensors wrap around, as unsigned arithmetic does.
const Formulas<int64_t>& integer_formulas() {
  static const auto table = with_common_formulas<int64_t>({
      {"Add", [](const int64_t* x) -> int64_t { return static_cast<uint64_t>(x[0]) + x[1]; }},
      {"Sub", [](const int64_t* x) -> int64_t { return static_cast<uint64_t>(x[0]) - x[1]; }},
      {"Mul", [](const int64_t* x) -> int64_t { return static_cast<uint64_t>(x[0]) * x[1]; }},
      {"Neg", [](const int64_t* x) -> int64_t { return -static_cast<uint64_t>(x[0]); }},
      {"Not", [](const int64_t* x) { return 1 - x[0]; }},
      {"And", [](const int64_t* x) { return x[0] & x[1]; }},
      {"Or", [](const int64_t* x) { return x[0] | x[1]; }},
      {"Xor", [](const int64_t* x) { return x[0] ^ x[1]; }},
  });
  return table;
}

template <typename T>
Computed applied(const Formulas<T>& formulas, std::vector<T> (Tensor::*read)() const,
                 const Request& r, DType dtype, const Ints& shape) {
  const auto formula = formulas.find(r.op);
  if (formula == formulas.end()) return std::nullopt;
  const auto columns =
      mapped(r.inputs, [&](Val each) { return (expanded(each->constant.value(), shape).*read)(); });
  std::vector<T> results(columns[0].size()), operands(columns.size());
  for (size_t i = 0; i < results.size(); ++i) {
    for (size_t k = 0; k < columns.size(); ++k) operands[k] = columns[k][i];
    results[i] = formula->second(operands.data());
  }
  return Tensor::of(dtype, shape, results);
}

/// ONNX leaves a float undefined as an integer that cannot hold it.
bool is_defined_cast(const Tensor& from, DType to) {
  if (!is_float(from.dtype()) || is_float(to) || to == DType::Bool) return true;
  const std::vector<double> whole = mapped(from.numbers(), [](double x) { return std::trunc(x); });
  return Tensor::of(to, from.shape(), whole).numbers() == whole;
}

}  // namespace

Tensor sliced(const Tensor& tensor, int64_t axis, int64_t first, int64_t count, int64_t step) {
  Ints shape = tensor.shape(), strides = tensor.strides();
  shape[axis] = count;
  if (count > 1) strides[axis] *= step;
  return view(tensor, shape, strides, count > 0 ? first * tensor.strides()[axis] : 0);
}

std::optional<Tensor> compute(const Request& request, DType dtype, const Ints& shape) {
  const auto any_input = [&](auto test) {
    return std::ranges::any_of(request.inputs,
                               [&](Val each) { return each && test(each.dtype()); });
  };
  if (!is_plain(dtype) || any_input(std::not_fn(is_plain))) return std::nullopt;
  if (contains(shape, 0)) return Tensor::of(dtype, shape, Ints{});
  if (Computed result = moved(request, shape)) return result;
  if (count_of(shape) > kMostComputedElements ||
      any_input([](DType each) { return each == DType::UInt64; }) ||
      (request.op == "Cast" && !is_defined_cast(tensor_in(request, 0), dtype)))
    return std::nullopt;
  return any_input(is_float)
             ? applied(real_formulas(), &Tensor::numbers, request, dtype, shape)
             : applied(integer_formulas(), &Tensor::integers, request, dtype, shape);
}

}  // namespace onnxport
