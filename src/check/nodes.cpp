#include "check/nodes.h"

#include "onnx/declarations.h"
#include "ops/inference.h"
#include "ops/propagate.h"
#include "ops/schema.h"
#include "ops/shape_fault.h"

namespace onnxport::check {
namespace {

/// Whether ONNX allows the node more than its rule does.
bool is_looser_than_its_rule(const Node& node) {
  return node.op == "LayerNormalization" ||
         (node.op == "Gemm" && find_schema(node) != find_schema(node.op, kOpset)) ||
         (node.op == "Pad" && node.attribute<std::string>("mode", "") == "reflect");
}

std::string describe(const Value& value) {
  const bool lists_sizes = value.elements && value.type.dtype == DType::Int64;
  return fmt::format("`{}`: {}{}", value.name, type_of(value),
                     lists_sizes ? " = " + to_string(*value.elements) : "");
}

}  // namespace

bool apply_strict_rule(const Node& node) {
  const Vals inputs(node.inputs.begin(), node.inputs.end());
  const auto is_known = [](Val x) { return !x || (x->type.ranked && x.dtype() != DType::Unknown); };
  if (!has_shape_rule(node.op) || !is_current(node) || !std::ranges::all_of(inputs, is_known) ||
      is_looser_than_its_rule(node))
    return false;
  try {
    infer({node.op, inputs, node.attributes, node.outputs.size()});
    return true;
  } catch (const ShapeFault&) {
    throw;
  } catch (const Error&) {
    return false;
  } catch (const std::logic_error&) {
    return false;
  }
}

std::string type_of(const Value& value) {
  return shown_type(declaration_of({.type = value.type})).str();
}

std::string operands_of(const Node& node) {
  std::vector<std::string> operands;
  for (const Value* input : node.inputs)
    if (input != nullptr) operands.push_back(describe(*input));
  return join(operands);
}

}  // namespace onnxport::check
