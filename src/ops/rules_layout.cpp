// Shape rules of operators that make, join and rearrange tensors.
#include <utility>

#include "ops/inference.h"
#include "ops/open.h"
#include "ops/shape_fault.h"

namespace onnxport {
namespace {

Types with_shape(const Request& r, Dims shape) { return {{r.input(0).dtype(), std::move(shape)}}; }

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

/// What the -1 of a target stands for. Sizes on both sides cancel, since none of `others` may be 0.
Dim rest_of(Dims from, const Dims& others) {
  Dim divisor = 1;
  for (const Dim size : others) {
    const auto same = std::ranges::find(from, size);
    if (same == from.end()) {
      divisor = divisor * size;
    } else {
      expect(size != 0, "the rest of an empty tensor is unknown");
      from.erase(same);
    }
  }
  return floor_div(product(from), divisor);
}

/// What one entry of a target stands for, unless it is the constant -1.
Dim requested_size(const Request& r, int64_t axis, Dim entry) {
  const Val x = r.input(0);
  if (r.attribute<int64_t>("allowzero", 0) != 0) {
    require(ge(entry, 0));
    // Sizes from a lowering never stand for -1, but an entry that a file computes may.
    return is_sizes(r.input(1)) || prove(ge(entry, 0)) ? entry : open_size();
  }
  if (!x->type.ranked) return prove(gt(entry, 0)) ? entry : open_size();
  if (entry == 0) return x.dim(axis);
  if (axis < x.rank() && entry == x.dim(axis)) return entry;
  const Cond copies_other_size =
      axis < x.rank() ? eq(entry, 0) & ne(x.dim(axis), 0) : Expr::boolean(false);
  return prove(ge(entry, 0) & !copies_other_size) ? entry : open_size();
}

Types reshape(const Request& r) {
  const Dims shape = reshaped_by(r);
  require_equal_counts(r.input(0).shape(), shape);
  return with_shape(r, shape);
}

Types flatten(const Request& r) {
  const Val x = r.input(0);
  const int64_t axis = r.attribute<int64_t>("axis", 1) == x.rank() ? x.rank() : axis_of(r, 1);
  return with_shape(r, {product(part(x.shape(), 0, axis)), product(part(x.shape(), axis))});
}

Types expand(const Request& r) {
  return with_shape(r, broadcast(sizes_in(r.input(1)), r.input(0).shape()));
}

Types transpose(const Request& r) {
  return with_shape(r, mapped(order_of(r), [&](int64_t axis) { return r.input(0).dim(axis); }));
}

Ints unit_axes(Val x) {
  Ints axes = iota(0, x.rank());
  std::erase_if(axes, [&](int64_t axis) { return !decide(eq(x.dim(axis), 1)); });
  return axes;
}

Types squeeze(const Request& r) {
  const Val x = r.input(0);
  const Ints axes = r.input(1) ? axes_of(r, 1) : unit_axes(x);
  expect(!axes.empty() || !r.input(1), "the axes must be listed");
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
  expect_fit(std::ranges::adjacent_find(axes) == axes.end(), "an axis is listed twice");
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return with_shape(r, shape);
}

Types split(const Request& r) {
  const int64_t axis = axis_of(r, 0), parts = r.attribute<int64_t>("num_outputs", 0);
  const Dim whole = r.input(0).dim(axis);
  expect(r.input(1) || (parts > 0 && std::cmp_equal(parts, r.results)),
         "neither lengths nor `num_outputs` fit");
  Dims lengths = r.input(1) ? sizes_in(r.input(1)) : Dims(parts - 1, ceil_div(whole, parts));
  const Dim rest = whole - std::accumulate(lengths.begin(), lengths.end(), Dim(0));
  if (!r.input(1)) lengths.push_back(rest);
  require(r.input(1) ? eq(rest, 0) : ge(rest, 0));
  expect_fit(lengths.size() == r.results, "each part must be a result");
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
    expect_fit(other.size() == shape.size(), "the parts' ranks differ");
    shape[axis] = other[axis] = shape[axis] + other[axis];
    shape = unify(shape, other);
  }
  return {{common_dtype(r), shape}};
}

Types tile(const Request& r) {
  Dims shape = r.input(0).shape();
  const Dims repeats = sizes_in(r.input(1));
  expect_fit(repeats.size() == shape.size(), "each axis needs one count");
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] * repeats[axis];
  return with_shape(r, shape);
}

Types pad(const Request& r) {
  Dims shape = r.input(0).shape();
  const Dims& pads = elements_of(r.input(1));
  const Ints axes = axes_of(r, 3);
  expect_fit(pads.size() == 2 * axes.size(), "each axis needs two pads");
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
  if (!std::ranges::all_of(r.inputs, [](Val input) { return input->elements.has_value(); }))
    return {{dtype, {open_size()}}};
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
  expect_fit(x.rank() == 4, "the input must have four axes");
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

Dims reshaped_by(const Request& reshape) {
  const Val x = reshape.input(0), target = reshape.input(1);
  if (!target->elements) return sizes_in(target);
  expect(target.dtype() == DType::Int64, "sizes must be int64");
  const Dims& entries = *target->elements;
  Dims shape;
  for (const int64_t axis : iota(0, std::ssize(entries)))
    if (entries[axis] != -1) shape.push_back(requested_size(reshape, axis, entries[axis]));
  if (shape.size() == entries.size()) return shape;
  expect_fit(shape.size() + 1 == entries.size(), "only one size may be -1");
  const Dim rest = x->type.ranked ? rest_of(x.shape(), shape) : open_size();
  shape.insert(shape.begin() + (std::ranges::find(entries, Dim(-1)) - entries.begin()), rest);
  return shape;
}

void add_layout_rules(ShapeRules& rules) {
  rules.add({"Size"}, [](const Request&) -> Types { return {{DType::Int64, {}}}; });
  rules.add({"Flatten"}, flatten);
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
