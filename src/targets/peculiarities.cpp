#include "targets/peculiarities.h"

#include "targets/provenance.h"

namespace onnxport::targets {
namespace {

const Value* input(const Node& node, size_t i) {
  return i < node.inputs.size() ? node.inputs[i] : nullptr;
}

bool is_ranked(const Value* x) { return x != nullptr && x->type.ranked; }

std::optional<std::vector<double>> numbers(const Value* x) {
  if (x == nullptr || !x->constant || !is_plain(x->type.dtype)) return std::nullopt;
  return x->constant->numbers();
}

/// `axis` counts from the back. An axis that broadcasting would add has size 1.
Dim size_at(const Value& x, int64_t axis) {
  return -axis <= std::ssize(x.type.shape) ? x.type.shape.end()[axis] : Dim(1);
}

int64_t from_back(int64_t axis, const Value& x) {
  return axis < 0 ? axis : axis - std::ssize(x.type.shape);
}

/// Whether `parameter` is more than one number for each position along `axis` of `x`.
bool spreads_beyond(const Value* parameter, const Value* x, int64_t axis) {
  if (!is_ranked(parameter) || !is_ranked(x)) return parameter != nullptr;
  const int64_t rank = std::ssize(parameter->type.shape);
  return rank > std::ssize(x->type.shape) || std::ranges::any_of(iota(-rank, 0), [&](int64_t each) {
           return each != from_back(axis, *x) && size_at(*parameter, each) != 1;
         });
}

bool adds_odd_bias(const Node& node) {
  return std::ranges::any_of(Ints{0, 1}, [&](int64_t i) {
    const Value *x = input(node, i), *bias = input(node, 1 - i);
    if (x == nullptr || x->producer == nullptr || bias == nullptr || !bias->constant) return false;
    const std::string& op = x->producer->op;
    if (op.starts_with("Conv")) return spreads_beyond(bias, x, 1);
    return (op == "MatMul" || op == "Gemm") && spreads_beyond(bias, x, -1);
  });
}

bool has_odd_parameter(const Node& node) {
  const Value* x = input(node, 0);
  if (node.op == "Add") return adds_odd_bias(node);
  if (node.op == "PRelu") return spreads_beyond(input(node, 1), x, 1);
  if (node.op == "Gemm") return spreads_beyond(input(node, 2), x, -1);
  if (node.op != "LayerNormalization" || !is_ranked(x)) return false;
  const Dims normalized = part(x->type.shape, node.attribute<int64_t>("axis", -1));
  // A size that is not known is taken to be the parameter's, unless that is 1.
  const auto fits = [](Dim own, Dim size) { return own == size || own != 1; };
  return std::ranges::any_of(part(node.inputs, 1), [&](const Value* each) {
    return each != nullptr && !std::ranges::equal(each->type.shape, normalized, fits);
  });
}

/// Whether broadcasting with `other` repeats `x` along an axis before `end`.
bool is_repeated(const Value& x, const Value& other, int64_t end) {
  return std::ranges::any_of(iota(-std::ssize(other.type.shape), end), [&](int64_t axis) {
    return size_at(x, axis) == 1 && size_at(other, axis) != 1;
  });
}

bool has_repeated_batch(const Node& node) {
  const Value *a = input(node, 0), *b = input(node, 1);
  if (node.op != "MatMul" || !is_ranked(a) || !is_ranked(b)) return false;
  const auto is_shared = [](const Value& x, const Value& other) {
    return product(part(x.type.shape, 0, -2)) != 1 && is_repeated(x, other, -2);
  };
  return is_shared(*a, *b) || is_shared(*b, *a);
}

bool has_repeated_else(const Node& node) {
  const Value* otherwise = input(node, 2);
  if (node.op != "Where" || !is_ranked(otherwise) || product(otherwise->type.shape) == 1)
    return false;
  return std::ranges::any_of(
      node.inputs, [&](const Value* x) { return is_ranked(x) && is_repeated(*otherwise, *x, 0); });
}

bool has_crossed_bounds(const Node& node) {
  if (node.op != "Clip") return false;
  const auto low = numbers(input(node, 1)), high = numbers(input(node, 2));
  return low && high && *low > *high;
}

bool has_uneven_pads(const Node& node) {
  const Ints pads = node.attribute("pads", Ints{});
  const int64_t rank = std::ssize(pads) / 2;
  return node.attribute<std::string>("auto_pad", "").starts_with("SAME") ||
         part(pads, 0, rank) != part(pads, rank);
}

bool has_window_in_padding(const Node& node) {
  if (node.attribute<int64_t>("ceil_mode", 0) == 0) return false;
  const Ints kernel = node.attribute("kernel_shape", Ints{});
  const auto entry = [&](const char* key, size_t i, int64_t otherwise) {
    const Ints list = node.attribute(key, Ints{});
    return i < list.size() ? list[i] : otherwise;
  };
  return std::ranges::any_of(iota(0, std::ssize(kernel)), [&](size_t i) {
    const int64_t span = (kernel[i] - 1) * entry("dilations", i, 1) + 1;
    return entry("pads", kernel.size() + i, 0) + entry("strides", i, 1) > span;
  });
}

bool has_changed_channels(const Node& node) {
  const Value *x = input(node, 0), *y = node.outputs.empty() ? nullptr : node.outputs[0];
  if (node.op != "Resize") return false;
  return !is_ranked(x) || !is_ranked(y) || part(x->type.shape, 0, 2) != part(y->type.shape, 0, 2);
}

bool has_fewer_indices(const Node& node) {
  const Value *x = input(node, 0), *indices = input(node, 1);
  if (node.op != "GatherElements" || !is_ranked(x) || !is_ranked(indices)) return false;
  const int64_t axis = from_back(node.attribute<int64_t>("axis", 0), *x);
  return std::ranges::any_of(iota(-std::ssize(x->type.shape), 0), [&](int64_t each) {
    return each != axis && size_at(*x, each) != size_at(*indices, each);
  });
}

bool has_early_start(const Node& node) {
  const Value *x = input(node, 0), *given = input(node, 1);
  if (node.op != "Slice") return false;
  if (given == nullptr)
    return std::ranges::any_of(node.attribute("starts", Ints{}), [](int64_t i) { return i < -1; });
  if (!may_be_negative(*given)) return false;
  const auto starts = numbers(given), axes = numbers(input(node, 3));
  if (!starts || !axes || axes->size() != starts->size() || !is_ranked(x)) return true;
  // The last element is there unless the axis is empty, and then so is the slice.
  return std::ranges::any_of(iota(0, std::ssize(*starts)), [&](int64_t i) {
    const Dim size = size_at(*x, from_back(static_cast<int64_t>((*axes)[i]), *x));
    return -(*starts)[i] > static_cast<double>(size.is_constant() ? size.integer() : 1);
  });
}

bool has_backward_range(const Node& node) {
  const Value *start = input(node, 0), *limit = input(node, 1);
  if (node.op != "Range" || limit == nullptr) return false;
  const auto step = numbers(input(node, 2));
  if (!step || step->size() != 1) return true;
  const bool rises = step->front() > 0;
  if (rises && numbers(start) == std::vector{0.0} && !may_be_negative(*limit)) return false;
  const Node* bound = limit->producer;
  return bound == nullptr || bound->op != (rises ? "Max" : "Min") ||
         std::ranges::none_of(bound->inputs, [&](const Value* each) {
           return each == start || (numbers(each) && numbers(each) == numbers(start));
         });
}

constexpr std::pair<const char*, bool (*)(const Node&)> kPeculiarities[] = {
    {"backward_range", has_backward_range}, {"changed_channels", has_changed_channels},
    {"crossed_bounds", has_crossed_bounds}, {"early_start", has_early_start},
    {"fewer_indices", has_fewer_indices},   {"odd_parameter", has_odd_parameter},
    {"repeated_batch", has_repeated_batch}, {"repeated_else", has_repeated_else},
    {"uneven_pads", has_uneven_pads},       {"window_in_padding", has_window_in_padding},
};

}  // namespace

std::vector<std::string> peculiarities(const Node& node) {
  std::vector<std::string> found;
  for (const auto& [name, holds] : kPeculiarities)
    if (holds(node)) found.emplace_back(name);
  return found;
}

}  // namespace onnxport::targets
