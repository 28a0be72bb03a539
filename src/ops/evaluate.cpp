// Running operators on small tensors whose elements are known, one result element at a time.
#include <unordered_set>

#include "ops/element.h"
#include "ops/inference.h"

namespace onnxport {
namespace {

using Element = std::optional<Expr>;

/// Every index into `shape`, in row-major order.
std::vector<Ints> indices_into(const Ints& shape) {
  std::vector<Ints> indices(1);
  for (const int64_t size : shape) {
    std::vector<Ints> longer;
    for (const Ints& front : indices)
      for (int64_t i = 0; i < size; ++i) longer.push_back(front + Ints{i});
    indices = std::move(longer);
  }
  return indices;
}

/// The element of `x` that broadcasting puts at `index`.
Expr at(Val x, const Ints& index) {
  int64_t offset = 0;
  for (int64_t axis = -x.rank(); axis < 0; ++axis) {
    const int64_t size = x.dim(axis).integer();
    offset = offset * size + (size == 1 ? 0 : index.end()[axis]);
  }
  return elements_of(x).at(offset);
}

Element expand(const Request& r, const Ints& index) { return at(r.input(0), index); }

Element fill(const Request& r, const Ints& /*index*/) {
  const auto value = r.attributes.find("value");
  if (value == r.attributes.end()) return Expr::real(0);
  return elements_in(std::get<Tensor>(value->second)).value().at(0);
}

Element transpose(const Request& r, const Ints& index) {
  const Ints order = order_of(r);
  Ints source(index.size());
  for (size_t i = 0; i < index.size(); ++i) source[order[i]] = index[i];
  return at(r.input(0), source);
}

Element gather(const Request& r, const Ints& index) {
  const int64_t axis = axis_of(r, 0), after = axis + r.input(1).rank();
  const int64_t size = r.input(0).dim(axis).integer();
  const Dim chosen = at(r.input(1), part(index, axis, after));
  if (!chosen.is_constant() || chosen.integer() < -size || chosen.integer() >= size)
    return std::nullopt;
  return at(r.input(0),
            part(index, 0, axis) + Ints{(chosen.integer() + size) % size} + part(index, after));
}

Element slice(const Request& r, const Ints& index) {
  Ints source = index;
  for (const Cut& cut : cuts_of(r)) {
    const Dim position = cut.begin + index[cut.axis] * cut.step;
    if (!position.is_constant()) return std::nullopt;
    source[cut.axis] = position.integer();
  }
  return at(r.input(0), source);
}

Element concat(const Request& r, const Ints& index) {
  const int64_t axis = axis_of(r, 0);
  Ints source = index;
  for (const Val input : r.inputs) {
    if (source[axis] < input.dim(axis).integer()) return at(input, source);
    source[axis] -= input.dim(axis).integer();
  }
  return std::nullopt;
}

Element compute(std::string_view op, const std::vector<Expr>& operands, DType dtype) {
  const Element exact = element_of(op, operands);
  return exact ? stored(*exact, dtype) : std::nullopt;
}

Element range(const Request& r, const Ints& index) {
  if (is_float(r.input(0).dtype())) return std::nullopt;  // runtimes differ in how they round
  return at(r.input(0), {}) + index[0] * at(r.input(2), {});
}

Element reduce(const Request& r, const Ints& index) {
  static const std::map<std::string, std::string_view> steps = {
      {"ReduceSum", "Add"}, {"ReduceProd", "Mul"}, {"ReduceMax", "Max"}, {"ReduceMin", "Min"}};
  const Val x = r.input(0);
  if (r.attribute<int64_t>("noop_with_empty_axes", 0) != 0) return std::nullopt;
  const Ints axes = axes_of(r, 1);
  const bool rounds = is_float(x.dtype()) && (r.op == "ReduceSum" || r.op == "ReduceProd");
  if (rounds || axes.empty()) return std::nullopt;  // the runtime's order of summing is unknown
  const bool keep_axes = std::ssize(index) == x.rank();
  Element total;
  for (const Ints& source : indices_into(mapped(x.shape(), &Expr::integer))) {
    Ints target;
    for (const int64_t axis : iota(0, x.rank()))
      if (keep_axes || !contains(axes, axis))
        target.push_back(contains(axes, axis) ? 0 : source[axis]);
    if (target != index) continue;
    total = total ? compute(steps.at(r.op), {*total, at(x, source)}, x.dtype()) : at(x, source);
    if (!total) break;
  }
  return total;
}

Element element_at(const Request& r, const Ints& index, DType dtype) {
  static const std::unordered_map<std::string_view, Element (*)(const Request&, const Ints&)>
      rules = {
          {"Expand", expand},    {"Transpose", transpose},  {"Gather", gather},
          {"Slice", slice},      {"Concat", concat},        {"Range", range},
          {"ReduceSum", reduce}, {"ReduceProd", reduce},    {"ReduceMax", reduce},
          {"ReduceMin", reduce}, {"ConstantOfShape", fill},
  };
  if (const auto found = rules.find(r.op); found != rules.end()) return found->second(r, index);
  if (!is_elementwise(r.op) || r.attribute<int64_t>("fmod", 0) != 0) return std::nullopt;
  return compute(r.op, mapped(r.inputs, [&](Val input) { return at(input, index); }), dtype);
}

std::optional<std::vector<Expr>> all_elements(const Request& r, const Ints& shape, DType dtype) {
  if (r.op == "Shape") return measured_by(r);
  if (r.op == "Size") return Dims{r.input(0).numel()};
  const auto is_known = [](Val input) {
    return !input || (input->elements && is_evaluated(input.dtype()));
  };
  if (!std::ranges::all_of(r.inputs, is_known)) return std::nullopt;
  if (r.op == "Reshape" || r.op == "Squeeze" || r.op == "Unsqueeze" || r.op == "Flatten")
    return r.input(0)->elements;
  std::vector<Expr> elements;
  for (const Ints& index : indices_into(shape)) {
    const Element element = element_at(r, index, dtype);
    if (!element) return std::nullopt;
    elements.push_back(*element);
  }
  return elements;
}

/// Each expression costs nodes of its own at run time, whereas the operator is one node for all.
bool is_cheaper_as_sizes(const Request& r, const std::vector<Expr>& elements) {
  if (r.op == "Shape" || r.op == "Size" || std::ranges::all_of(elements, &Expr::is_constant))
    return true;
  std::unordered_set<Expr> added(elements.begin(), elements.end());
  for (const Val input : r.inputs) {
    if (!input) continue;
    if (input->producer != nullptr) return false;
    for (const Expr element : elements_of(input)) added.erase(element);
  }
  return std::ranges::count(added, false, &Expr::is_constant) <= 1;
}

}  // namespace

std::optional<std::vector<Expr>> result_elements(const Request& request, const TensorType& result) {
  const auto shape = fixed(result.shape);
  if (!shape || !is_evaluated(result.dtype)) return std::nullopt;
  const int64_t count = product(result.shape).integer();
  if (count > kMostElements) return std::nullopt;
  try {
    auto elements = all_elements(request, count == 0 ? Ints{0} : *shape, result.dtype);
    if (!elements || std::ssize(*elements) != count) return std::nullopt;
    return elements;
  } catch (const Error& error) {
    if (error.diagnostic.code != "size-overflow") throw;
    return std::nullopt;  // tensors wrap around, so the runtime computes it
  }
}

std::optional<Val> evaluate(const Request& request, const TensorType& result) {
  const auto elements = result_elements(request, result);
  if (!elements) return std::nullopt;
  Builder& builder = Builder::current();
  if (is_cheaper_as_sizes(request, *elements))
    return builder.sizes(result.dtype, mapped(result.shape, &Expr::integer), *elements);
  return builder.typed_node(request.op, request.inputs, request.attributes, {result}, elements)
      ->outputs[0];
}

}  // namespace onnxport
