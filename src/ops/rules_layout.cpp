// Shape rules of operators that make, join and rearrange tensors.
#include "ops/inference.h"

namespace onnxport {
namespace {

Types with_shape(const Request& r, Dims shape) { return {{r.input(0).dtype(), std::move(shape)}}; }

const Dims& sizes_in(Val input) {
  const Dims& dims = elements_of(input);
  expect(input.dtype() == DType::Int64, "sizes must be int64");
  for (const Dim dim : dims) {
    expect(!dim.is_constant() || dim.integer() >= 0, "a size is negative");
    require(ge(dim, 0));
  }
  return dims;
}

Types shape(const Request& r) { return {{DType::Int64, {measured_by(r).size()}}}; }

void require_equal_counts(Dims a, const Dims& b) {
  Dims rest;
  std::vector<Cond> empty;
  for (const Dim dim : b) {
    if (const auto same = std::ranges::find(a, dim); same != a.end()) {
      a.erase(same);
      empty.push_back(eq(dim, 0));
    } else {
      rest.push_back(dim);
    }
  }
  const Cond equal = eq(product(a), product(rest));
  if (!prove(equal)) require(equal | any_of(empty));
}

Types reshape(const Request& r) {
  expect(r.attribute<int64_t>("allowzero", 0) == 1, "`allowzero` must be 1");
  const Dims& target = sizes_in(r.input(1));
  require_equal_counts(r.input(0).shape(), target);
  return with_shape(r, target);
}

Types expand(const Request& r) {
  return with_shape(r, broadcast(sizes_in(r.input(1)), r.input(0).shape()));
}

Types transpose(const Request& r) {
  return with_shape(r, mapped(order_of(r), [&](int64_t axis) { return r.input(0).dim(axis); }));
}

Types squeeze(const Request& r) {
  const Val x = r.input(0);
  const Ints axes = wrap_axes(integers_of(r.input(1)), x.rank());
  expect(!axes.empty(), "the axes must be listed");
  Dims shape;
  for (const int64_t axis : iota(0, x.rank())) {
    if (contains(axes, axis)) {
      unify(x.dim(axis), 1);
    } else {
      shape.push_back(x.dim(axis));
    }
  }
  return with_shape(r, shape);
}

Types unsqueeze(const Request& r) {
  Dims shape = r.input(0).shape();
  const Ints listed = integers_of(r.input(1));
  Ints axes = wrap_axes(listed, std::ssize(shape) + std::ssize(listed));
  std::ranges::sort(axes);
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return with_shape(r, shape);
}

Types split(const Request& r) {
  const int64_t axis = axis_of(r, 0), parts = r.attribute<int64_t>("num_outputs", 0);
  const Dim whole = r.input(0).dim(axis);
  expect(r.input(1) || parts > 0, "neither lengths nor `num_outputs` are given");
  Dims lengths = r.input(1) ? sizes_in(r.input(1)) : Dims(parts - 1, ceil_div(whole, parts));
  const Dim rest = whole - std::accumulate(lengths.begin(), lengths.end(), Dim(0));
  if (!r.input(1)) lengths.push_back(rest);
  require(r.input(1) ? eq(rest, 0) : ge(rest, 0));
  expect(lengths.size() == r.results, "each part must be a result");
  return mapped(lengths, [&](Dim length) {
    TensorType type = r.input(0)->type;
    type.shape[axis] = length;
    return type;
  });
}

Types concat(const Request& r) {
  const int64_t axis = axis_of(r, 0);
  Dims shape = r.input(0).shape();
  for (const Val input : part(r.inputs, 1)) {
    Dims other = input.shape();
    expect(other.size() == shape.size(), "the parts' ranks differ");
    shape[axis] = other[axis] = shape[axis] + other[axis];
    shape = unify(shape, other);
  }
  return {{common_dtype(r), shape}};
}

Types tile(const Request& r) {
  Dims shape = r.input(0).shape();
  const Dims& repeats = sizes_in(r.input(1));
  expect(repeats.size() == shape.size(), "each axis needs one count");
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] * repeats[axis];
  return with_shape(r, shape);
}

Types pad(const Request& r) {
  Dims shape = r.input(0).shape();
  const Dims& pads = elements_of(r.input(1));
  const Ints axes = axes_of(r, 3);
  expect(pads.size() == 2 * axes.size(), "each axis needs two pads");
  expect(!r.input(2) || r.input(2).dtype() == r.input(0).dtype(),
         "the value's element type differs");
  const bool reflects = r.attribute<std::string>("mode", "constant") == "reflect";
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim size = shape[axes[i]], before = pads[i], after = pads[axes.size() + i];
    if (before == 0 && after == 0) continue;
    if (reflects) require(lt(before, size) & lt(after, size));
    shape[axes[i]] = before + size + after;
    require(ge(shape[axes[i]], 0));
  }
  return with_shape(r, shape);
}

Types range(const Request& r) {
  const DType dtype = common_dtype(r);
  const auto number = [&](size_t input) { return elements_of(r.input(input)).at(0); };
  const Expr span = number(1) - number(0), step = number(2);
  require(ne(step, 0));
  const Dim count = is_float(dtype) ? ceil(true_div(span, step)) : ceil_div(span, step);
  return {{dtype, {larger(count, 0)}}};
}

Types constant_of_shape(const Request& r) {
  const auto value = r.attributes.find("value");
  const DType dtype =
      value == r.attributes.end() ? DType::Float32 : std::get<Tensor>(value->second).dtype();
  return {{dtype, sizes_in(r.input(0))}};
}

Dim whole_quotient(Dim size, Dim divisor) {
  require(eq(floor_mod(size, divisor), 0));
  return floor_div(size, divisor);
}

Types move_blocks(const Request& r) {
  const Val x = r.input(0);
  expect(x.rank() == 4, "the input must have four axes");
  const Dim block = r.attribute<int64_t>("blocksize", 1), area = block * block;
  if (r.op == "DepthToSpace")
    return with_shape(
        r, {x.dim(0), whole_quotient(x.dim(1), area), x.dim(2) * block, x.dim(3) * block});
  return with_shape(r, {x.dim(0), x.dim(1) * area, whole_quotient(x.dim(2), block),
                        whole_quotient(x.dim(3), block)});
}

Types columns_to_image(const Request& r) {
  const Dim channels = whole_quotient(r.input(0).dim(1), product(sizes_in(r.input(2))));
  return with_shape(r, Dims{r.input(0).dim(0), channels} + sizes_in(r.input(1)));
}

}  // namespace

void add_layout_rules(ShapeRules& rules) {
  rules.add({"Shape"}, shape);
  rules.add({"Reshape"}, reshape);
  rules.add({"Expand"}, expand);
  rules.add({"Transpose"}, transpose);
  rules.add({"Squeeze"}, squeeze);
  rules.add({"Unsqueeze"}, unsqueeze);
  rules.add({"Split"}, split);
  rules.add({"Concat"}, concat);
  rules.add({"Tile"}, tile);
  rules.add({"Pad"}, pad);
  rules.add({"Range"}, range);
  rules.add({"ConstantOfShape"}, constant_of_shape);
  rules.add({"DepthToSpace", "SpaceToDepth"}, move_blocks);
  rules.add({"Col2Im"}, columns_to_image);
}

}  // namespace onnxport
