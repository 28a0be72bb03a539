#include "ops/propagate.h"

#include <bit>
#include <unordered_set>

#include "ops/guard.h"
#include "ops/inference.h"
#include "ops/schema.h"
#include "ops/shape_fault.h"

namespace onnxport {
namespace {

// Without these limits, each node of a long chain would cost more than the one before.
constexpr int kMostParts = 40;
constexpr size_t kMostBroadcastSizes = 12;

bool fits(Expr e, int& parts_left) {
  return --parts_left >= 0 &&
         std::ranges::all_of(e.args(), [&](Expr arg) { return fits(arg, parts_left); });
}

bool is_short(Expr e) {
  int parts_left = kMostParts;
  return fits(e, parts_left);
}

bool is_known(Val input) {
  return !input || (input->type.ranked && input.dtype() != DType::Unknown);
}

DType dtype_by_schema(const Node& node, const OpSchema& schema, size_t position) {
  const OpSchema::Parameter* result = schema.output(position);
  if (result == nullptr || !result->homogeneous) return DType::Unknown;
  if (std::has_single_bit(result->dtypes) && result->other_types.empty())
    return static_cast<DType>(std::countr_zero(result->dtypes));
  if (node.op == "Cast") return static_cast<DType>(node.attribute<int64_t>("to", 0));
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const OpSchema::Parameter* parameter = schema.input(i);
    if (node.inputs[i] != nullptr && node.inputs[i]->type.dtype != DType::Unknown &&
        parameter != nullptr && parameter->homogeneous &&
        parameter->constraint == result->constraint)
      return node.inputs[i]->type.dtype;
  }
  return DType::Unknown;
}

/// What holds of the first result in every version of the operator, where its rule cannot be used.
std::optional<Dims> rough_shape(const Request& r) {
  static const std::unordered_set<std::string_view> keep_shape = {"BatchNormalization",
                                                                  "Clip",
                                                                  "CumSum",
                                                                  "DequantizeLinear",
                                                                  "Dropout",
                                                                  "GroupNormalization",
                                                                  "Hardmax",
                                                                  "InstanceNormalization",
                                                                  "LayerNormalization",
                                                                  "LogSoftmax",
                                                                  "MeanVarianceNormalization",
                                                                  "PRelu",
                                                                  "QuantizeLinear",
                                                                  "RMSNormalization",
                                                                  "ReverseSequence",
                                                                  "RotaryEmbedding",
                                                                  "Scatter",
                                                                  "ScatterElements",
                                                                  "ScatterND",
                                                                  "Softmax",
                                                                  "Swish",
                                                                  "Trilu"};
  static const std::unordered_set<std::string_view> keep_rank = {
      "AveragePool", "Concat",  "Conv", "ConvInteger", "ConvTranspose", "GatherElements",
      "LpPool",      "MaxPool", "Pad",  "QLinearConv", "Resize",        "Slice",
      "Split",       "Tile",    "TopK", "Upsample"};
  const Val x = r.input(0);
  if (!x) return std::nullopt;
  if (r.op == "Shape") return Dims{open_size()};
  if (r.op == "Reshape" && !x->type.ranked && r.input(1)) return reshaped_by(r);
  if (!x->type.ranked) return std::nullopt;
  if (keep_shape.contains(r.op)) return x.shape();
  if (keep_rank.contains(r.op)) return open_sizes(x.rank());
  return std::nullopt;
}

TensorType either(const TensorType& a, const TensorType& b) {
  TensorType type = TensorType::unknown(a.dtype == b.dtype ? a.dtype : DType::Unknown);
  if (!a.ranked || !b.ranked || a.shape.size() != b.shape.size()) return type;
  type.ranked = true;
  for (size_t axis = 0; axis < a.shape.size(); ++axis)
    type.shape.push_back(a.shape[axis] == b.shape[axis] ? a.shape[axis] : open_size());
  return type;
}

Types types_by_bodies(const Node& node) {
  return mapped(iota(0, std::ssize(node.outputs)), [&](int64_t i) {
    const auto type_in = [&](const std::string& body, int64_t position) {
      return node.bodies.at(body).outputs.at(position)->type;
    };
    if (node.op == "If") return either(type_in("then_branch", i), type_in("else_branch", i));
    if (node.op == "Scan") return TensorType::unknown(type_in("body", i).dtype);
    // The body of a Loop gives its condition first. The sizes of one pass mean nothing outside it.
    TensorType last = type_in("body", i + 1);
    for (Dim& size : last.shape) size = size.is_constant() ? size : open_size();
    if (i + 2 < std::ssize(node.inputs))
      if (const Value* first = node.inputs[i + 2];
          first != nullptr && first->type.dtype == last.dtype)
        return either(first->type, last);
    if (i + 2 < std::ssize(node.inputs) || !last.ranked) return TensorType::unknown(last.dtype);
    return TensorType{last.dtype, Dims{open_size()} + last.shape};
  });
}

/// Empty where `attempt` meets a node that it does not understand.
template <typename Attempt>
auto if_possible(Attempt attempt) -> decltype(attempt()) {
  try {
    return attempt();
  } catch (const std::exception&) {
    return {};
  }
}

Types types_of(const Node& node) {
  const OpSchema* schema = find_schema(node);
  if (schema == nullptr) return {};
  if (node.op == "If" || node.op == "Loop" || node.op == "Scan")
    return if_possible([&] { return types_by_bodies(node); });
  const Vals inputs(node.inputs.begin(), node.inputs.end());
  const Request request{node.op, inputs, node.attributes, node.outputs.size()};
  if (has_shape_rule(node.op) && is_current(node) && std::ranges::all_of(inputs, is_known))
    if (Types types = if_possible([&] { return infer(request); }); !types.empty()) return types;
  Types types = mapped(iota(0, std::ssize(node.outputs)), [&](int64_t i) {
    return TensorType::unknown(if_possible([&] { return dtype_by_schema(node, *schema, i); }));
  });
  if (const auto shape = if_possible([&] { return rough_shape(request); }); shape && !types.empty())
    types[0] = {types[0].dtype, *shape};
  return types;
}

}  // namespace

bool is_current(const Node& node) {
  const OpSchema* schema = node.domain.empty() ? find_schema(node) : nullptr;
  if (schema == nullptr || (node.opset < kOpset && schema != find_schema(node.op, kOpset)))
    return false;
  if (std::ssize(node.inputs) < schema->min_inputs ||
      std::ssize(node.inputs) > schema->max_inputs || node.outputs.empty() ||
      std::ssize(node.outputs) > schema->max_outputs)
    return false;
  for (size_t i = 0; i < node.inputs.size(); ++i)
    if (node.inputs[i] == nullptr && schema->input(i)->arity != OpSchema::Arity::Optional)
      return false;
  return std::ranges::all_of(node.attributes, [&](const auto& attribute) {
    const OpSchema::AttributeSpec* spec = schema->attribute(attribute.first);
    return spec != nullptr && spec->kind == kind_of(attribute.second);
  });
}

void Propagator::infer_types(Node& node) {
  Types types = types_of(node);
  types.resize(node.outputs.size(), TensorType::unknown());
  // Knowing what a guard gives when it passes would make it needless.
  if (may_be_guard(node)) types[0].shape = open_sizes(std::ssize(types[0].shape));
  for (size_t i = 0; i < types.size(); ++i) {
    Value& result = *node.outputs[i];
    if (types[i].dtype == DType::Unknown) types[i].dtype = result.type.dtype;
    for (Dim& size : types[i].shape) size = short_form(size);
    result.type = std::move(types[i]);
  }
}

void Propagator::infer_elements(Node& node) {
  if (node.outputs.size() != 1) return;
  Value& result = *node.outputs[0];
  result.elements.reset();
  if (may_be_guard(node)) return;
  const bool measures = node.op == "Shape" || node.op == "Size";
  const auto is_enough = [&](Val input) {
    return !input || (measures ? input->type.ranked : input->elements.has_value());
  };
  if (!result.type.ranked || !std::ranges::all_of(node.inputs, is_enough) || !is_current(node))
    return;
  const Vals inputs(node.inputs.begin(), node.inputs.end());
  auto elements = if_possible(
      [&] { return result_elements({node.op, inputs, node.attributes, 1}, result.type); });
  if (elements && std::ranges::all_of(*elements, is_short)) result.elements = std::move(elements);
}

void Propagator::require(Cond cond) { expect_fit(!cond.is_false(), "the sizes do not fit"); }

Dims Propagator::broadcast_from(Dim size) const {
  const auto found = broadcast_from_.find(size);
  return found != broadcast_from_.end() ? found->second : Dims{size};
}

// One symbol stands for each set of sizes, so broadcasting with one of them again changes nothing.
Dim Propagator::broadcast_size(Dim a, Dim b) {
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  if (facts().equal(a, b)) return a;
  Dims sizes = broadcast_from(a) + broadcast_from(b);
  std::ranges::sort(sizes, precedes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  if (sizes.size() > kMostBroadcastSizes) return open_size();
  const auto [entry, is_new] = broadcasts_.try_emplace(sizes);
  if (is_new) broadcast_from_[entry->second = open_size()] = sizes;
  return entry->second;
}

Dim Propagator::short_form(Dim size) {
  if (size.args().empty() || is_short(size)) return size;
  const auto [entry, is_new] = short_forms_.try_emplace(size);
  return is_new ? entry->second = open_size() : entry->second;
}

}  // namespace onnxport
