#include "ops/ops.h"

#include "ops/inference.h"

namespace onnxport {
namespace {

DType shared_dtype(const std::string& name, const std::vector<Operand>& operands) {
  for (const Operand& operand : operands)
    if (operand.tensor()) return operand.tensor().dtype();
  throw Error("bad-lowering", "{} is given numbers and no tensor", name);
}

/// The operands as tensors. Promotion is the lowering's job, so no tensor is cast here.
Vals tensors_of(const std::string& name, const std::vector<Operand>& operands) {
  const DType dtype = shared_dtype(name, operands);
  return mapped(operands, [&](const Operand& operand) {
    return operand.tensor() ? operand.tensor() : operand.as(dtype);
  });
}

/// A position at a fixed distance from the end of an axis, as the constant that says so.
Dim from_the_end(Dim position, Dim size) {
  if (position.is_constant() || !(position - size).is_constant()) return position;
  const int64_t offset = (position - size).integer();
  if (offset >= 0) return INT64_MAX;
  return prove(ge(position, 0)) ? offset : position;
}

}  // namespace

Val Operand::as(DType dtype) const {
  if (tensor_) return cast(tensor_, dtype);
  return number_ ? scalar(*number_, dtype) : Val();
}

Val op(const std::string& name, const Vals& inputs, Attributes attributes) {
  return Builder::current().node(name, inputs, std::move(attributes))[0];
}

Val elementwise(const std::string& name, const std::vector<Operand>& inputs,
                Attributes attributes) {
  return op(name, tensors_of(name, inputs), std::move(attributes));
}

Val scalar(Expr value, DType dtype) {
  Builder& builder = Builder::current();
  if (!value.is_constant()) return cast(builder.sizes(dtype_of(value.sort()), {}, {value}), dtype);
  return builder.constant(value.sort() == Sort::Real
                              ? Tensor::of(dtype, {}, std::vector{value.number()})
                              : Tensor::of(dtype, {}, Ints{value.integer()}));
}

Val sizes(const Dims& dims) {
  return Builder::current().sizes(DType::Int64, {std::ssize(dims)}, dims);
}

Val ints(const Ints& numbers) {
  return Builder::current().constant(Tensor::of(DType::Int64, {std::ssize(numbers)}, numbers));
}

Val full(const Dims& shape, Expr value, DType dtype) { return expand(scalar(value, dtype), shape); }

Val arange(Dim count) {
  return op("Range",
            {scalar(0, DType::Int64), scalar(count, DType::Int64), scalar(1, DType::Int64)});
}

Val cast(Val x, DType dtype) {
  return x.dtype() == dtype ? x : op("Cast", {x}, {{"to", static_cast<int64_t>(dtype)}});
}

Val reshape(Val x, const Dims& shape) {
  return x.shape() == shape ? x : op("Reshape", {x, sizes(shape)}, {{"allowzero", 1}});
}

Val expand(Val x, const Dims& shape) {
  if (x.rank() > std::ssize(shape))
    throw Error("bad-lowering", "{} cannot expand to {}", x->type.str(), to_string(shape));
  // An axis that is already right is asked for as 1, which needs no size at run time.
  Dims target = shape;
  for (int64_t back = 1; back <= x.rank(); ++back) {
    Dim& size = target.end()[-back];
    if (x.dim(-back) == size) {
      size = 1;
    } else {
      require(eq(x.dim(-back), size) | eq(x.dim(-back), 1));
    }
  }
  return x.shape() == shape ? x : op("Expand", {x, sizes(target)});
}

Val permute(Val x, const Ints& order) {
  return op("Transpose", {x}, {{"perm", wrap_axes(order, x.rank())}});
}

Val transpose(Val x, int64_t a, int64_t b) {
  Ints order = iota(0, x.rank());
  std::swap(order[wrap_axis(a, x.rank())], order[wrap_axis(b, x.rank())]);
  return permute(x, order);
}

Val unsqueeze(Val x, int64_t axis) {
  return op("Unsqueeze", {x, ints({wrap_axis(axis, x.rank() + 1)})});
}
Val squeeze(Val x, int64_t axis) { return op("Squeeze", {x, ints({wrap_axis(axis, x.rank())})}); }

Val slice(Val x, int64_t axis, Dim begin, Dim end, Dim step) {
  axis = wrap_axis(axis, x.rank());
  require(ge(step, 1));
  Vals inputs = {x, sizes({from_the_end(begin, x.dim(axis))}),
                 sizes({from_the_end(end, x.dim(axis))}), ints({axis})};
  if (step != 1) inputs.push_back(sizes({step}));
  return op("Slice", inputs);
}

Val pick(Val x, int64_t axis, Dim index) {
  return op("Gather", {x, scalar(index, DType::Int64)}, {{"axis", wrap_axis(axis, x.rank())}});
}

Val concat(const Vals& parts, int64_t axis) {
  return op("Concat", parts, {{"axis", wrap_axis(axis, parts.at(0).rank())}});
}

Val reduce(const std::string& name, Val x, const Ints& axes, bool keep_axes) {
  if (axes.empty()) return x;
  return op(name, {x, ints(wrap_axes(axes, x.rank()))}, {{"keepdims", keep_axes ? 1 : 0}});
}

Val where(Val cond, Operand if_true, Operand if_false) {
  const Vals sides = tensors_of("Where", {if_true, if_false});
  if (sides[0].dtype() == DType::Bool) return (cond & sides[0]) | (~cond & sides[1]);
  return op("Where", {cond, sides[0], sides[1]});
}

Val operator+(const Operand& a, const Operand& b) { return elementwise("Add", {a, b}); }
Val operator-(const Operand& a, const Operand& b) { return elementwise("Sub", {a, b}); }
Val operator*(const Operand& a, const Operand& b) { return elementwise("Mul", {a, b}); }
Val operator/(const Operand& a, const Operand& b) { return elementwise("Div", {a, b}); }
Val operator<(const Operand& a, const Operand& b) { return elementwise("Less", {a, b}); }
Val operator<=(const Operand& a, const Operand& b) { return elementwise("LessOrEqual", {a, b}); }
Val operator>(const Operand& a, const Operand& b) { return elementwise("Greater", {a, b}); }
Val operator>=(const Operand& a, const Operand& b) { return elementwise("GreaterOrEqual", {a, b}); }
Val equal(const Operand& a, const Operand& b) { return elementwise("Equal", {a, b}); }
Val operator-(Val x) { return op("Neg", {x}); }
Val operator~(Val x) { return op("Not", {x}); }
Val operator&(Val a, Val b) { return op("And", {a, b}); }
Val operator|(Val a, Val b) { return op("Or", {a, b}); }

}  // namespace onnxport
