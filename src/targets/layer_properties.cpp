#include "targets/layer_properties.h"

#include <cmath>

#include "opset/first_axis.h"
#include "targets/properties.h"

namespace onnxport::targets {
namespace {

Scalars truth(bool holds) { return {holds ? 1.0 : 0.0}; }

const Value* input(const Node& node, size_t i) {
  return i < node.inputs.size() ? node.inputs[i] : nullptr;
}

std::optional<double> lone_number(const Value* x) {
  const bool is_lone =
      x != nullptr && x->constant && is_plain(x->type.dtype) && x->constant->numel() == 1;
  return is_lone ? std::optional(x->constant->numbers().at(0)) : std::nullopt;
}

Scalars lone_constants(const Node& node) {
  Scalars kinds;
  for (const Value* x : node.inputs)
    if (const auto number = lone_number(x); number && is_float(x->type.dtype))
      kinds.emplace_back(std::isfinite(*number) ? "finite" : "not_finite");
  return kinds;
}

Scalars power(const Node& node) {
  const auto base = lone_number(input(node, 0)), exponent = lone_number(input(node, 1));
  if (exponent && *exponent == 2) return {"square"};
  return {base && *base > 0 ? "positive_base" : "other"};
}

Scalars axis_count(const Node& node) {
  return {static_cast<double>(node.attribute("axes", Ints{}).size())};
}

Scalars ratios(const Node& node) {
  if (input(node, 0) == nullptr || node.outputs.empty()) return {};
  const Dims &before = node.inputs[0]->type.shape, &after = node.outputs[0]->type.shape;
  Scalars found;
  for (size_t i = 0; i < std::min(before.size(), after.size()); ++i)
    if (before[i].is_constant() && after[i].is_constant())
      found.emplace_back(after[i].number() / before[i].number());
  return found;
}

}  // namespace

const std::map<std::string, Scalars (*)(const Node&)>& layer_properties() {
  static const std::map<std::string, Scalars (*)(const Node&)> all = {
      {"axis_count", axis_count},
      {"lone_constant", lone_constants},
      {"mixes_first_axis",
       [](const Node& node) { return truth(opset::mixes_first_axis(node, is_from_sizes)); }},
      {"power", power},
      {"ratios", ratios},
  };
  return all;
}

}  // namespace onnxport::targets
