#include "reduce/specimen.h"

#include <set>
#include <unordered_set>

#include "driver/inputs.h"
#include "onnx/declarations.h"
#include "onnx/writable.h"
#include "ops/survey.h"
#include "opset/opset.h"
#include "support/faults.h"

namespace onnxport::reduce {
namespace {

/// Whether nothing but the shapes of the inputs has a part in it.
bool follows_from_shapes(const Value& value) {
  std::unordered_set<const Value*> met;
  for (ValueList open{&value}; !open.empty();) {
    const Value* next = open.back();
    open.pop_back();
    if (next->constant || reads_only_sizes(next->producer) || !met.insert(next).second) continue;
    if (next->producer == nullptr) return false;
    open = std::move(open) + values_read(*next->producer);
  }
  return true;
}

void declare(Value& value, const Declaration& declaration) {
  value.type = TensorType::unknown(declaration.dtype);
  value.declared = std::make_shared<const Declaration>(declaration);
}

/// The axes that `is_fixed` get the tensor's sizes.
Declaration declaration_like(const Tensor& tensor, const std::function<bool(size_t)>& is_fixed) {
  return {tensor.dtype(), mapped(iota(0, std::ssize(tensor.shape())), [&](int64_t axis) {
            return Declaration::Axis{is_fixed(axis) ? std::optional(tensor.shape()[axis])
                                                    : std::nullopt};
          })};
}

bool is_fixed_in(const Inferred& inferred, const std::string& name, size_t axis) {
  const auto found = inferred.find(name);
  return found != inferred.end() && axis < found->second.shape.size() &&
         found->second.shape[axis].is_constant();
}

/// The model's own outputs, and the results of nodes that no other reads.
ValueList ends_of(const Model& whole, const NodeList& nodes) {
  std::unordered_set<const Value*> read;
  for (const Node* node : nodes)
    for (const Value* value : values_read(*node)) read.insert(value);
  ValueList ends;
  for (const Node* node : nodes) {
    const auto is_output = [&](const Value* result) {
      return contains(whole.graph.outputs, result);
    };
    const bool is_used = std::ranges::any_of(node->outputs, [&](const Value* result) {
      return read.contains(result) || is_output(result);
    });
    for (const Value* result : node->outputs)
      if (!result->omitted && (!is_used || is_output(result))) ends.push_back(result);
  }
  return ends;
}

Ints replaced(Ints sizes, int64_t size, int64_t smaller) {
  std::ranges::replace(sizes, size, smaller);
  return sizes;
}

Tensor cropped(const Tensor& tensor, int64_t size, int64_t smaller) {
  if (!is_plain(tensor.dtype()) || !contains(tensor.shape(), size)) return tensor;
  const Ints shape = replaced(tensor.shape(), size, smaller);
  return Tensor(tensor.dtype(), shape, tensor.strides(), tensor.data(), nullptr).copy();
}

Tensor cropped_constant(const Tensor& tensor, int64_t size, int64_t smaller) {
  if (!holds_sizes(tensor)) return cropped(tensor, size, smaller);
  return Tensor::of(DType::Int64, tensor.shape(), replaced(tensor.integers(), size, smaller));
}

}  // namespace

Inferred infer_types(const Model& model) {
  const Part copy(model);
  Graph& graph = copy.model->graph;
  Inferred inferred;
  try {
    with_faults_as_errors([&] {
      for (Value* input : graph.inputs)
        input->type = enforced_type(declaration_of(*input), *copy.model);
      opset::raise(*copy.model);
      Facts facts = facts_of_inputs(graph);
      Survey(*copy.model, facts).visit(graph);
    });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a broken file has fewer known types
  }
  for_each_node(graph, [&](const Node& node) {
    for (const Value* result : node.outputs) inferred[result->name] = result->type;
  });
  return inferred;
}

Specimen cut_out(const Model& whole, const NodeList& nodes, const Known& known, bool fixed,
                 const Inferred& inferred) {
  Part part(whole, nodes, ends_of(whole, nodes));
  const Feed feed = part.feed(known);
  Specimen specimen{std::move(part.model)};
  Graph& graph = specimen.model->graph;
  for (size_t i = 0; i < feed.size(); ++i) {
    Value& input = *graph.inputs[i];
    const Value& original = *part.inputs[i];
    const Tensor& tensor = feed[i].tensor;
    const bool is_new = !contains(whole.graph.inputs, &original);
    if (original.fallback || (fixed && holds_sizes(tensor) && follows_from_shapes(original))) {
      input.type = type_of(tensor);
      input.constant = tensor;
      continue;
    }
    if (fixed || is_new)
      declare(input, declaration_like(tensor, [&](size_t axis) {
                return fixed || holds_sizes(tensor) || is_fixed_in(inferred, original.name, axis);
              }));
    specimen.feed.push_back(feed[i]);
  }
  std::erase_if(graph.inputs, [](const Value* input) { return input->constant.has_value(); });
  return specimen;
}

Ints sizes_in(const Specimen& specimen) {
  Tensors tensors = mapped(specimen.feed, &NamedTensor::tensor);
  for (const Value* stored : stored_values(specimen.model->graph))
    if (stored->constant && !holds_sizes(*stored->constant)) tensors.push_back(*stored->constant);
  std::set<int64_t> sizes;
  for (const Tensor& tensor : tensors) sizes.insert(tensor.shape().begin(), tensor.shape().end());
  return {sizes.rbegin(), std::make_reverse_iterator(sizes.upper_bound(1))};
}

Specimen cropped(const Specimen& specimen, int64_t size, int64_t smaller) {
  Part copy(*specimen.model);
  Feed feed = copy.feed(known_inputs(specimen.model->graph, specimen.feed));
  Graph& graph = copy.model->graph;
  const auto crop_declaration = [&](Value& value) {
    Declaration declaration = declaration_of(value);
    for (size_t axis = 0; declaration.shape && axis < declaration.shape->size(); ++axis)
      if ((*declaration.shape)[axis].size == size) (*declaration.shape)[axis].size = smaller;
    declare(value, declaration);
  };
  for (NamedTensor& input : feed) input.tensor = cropped(input.tensor, size, smaller);
  for (Value* input : graph.inputs) crop_declaration(*input);
  for (Value* stored : stored_values(graph))
    if (stored->constant) stored->constant = cropped_constant(*stored->constant, size, smaller);
  for_each_node(graph, [&](Node& node) {
    if (const auto group = node.attributes.find("group");
        group != node.attributes.end() && group->second == Attribute(size))
      group->second = smaller;
    for (Value* result : node.outputs)
      if (is_tensor(*result)) declare(*result, {result->type.dtype});
  });
  graph.ports.clear();
  return {std::move(copy.model), feed};
}

void declare_outputs(Model& model, const std::vector<Tensors>* results, const Inferred& in_source) {
  Graph& graph = model.graph;
  const auto is_fixed = [](const Value* input) {
    const auto shape = declaration_of(*input).shape;
    return shape &&
           std::ranges::all_of(*shape, [](const auto& axis) { return axis.size.has_value(); });
  };
  const bool all_fixed = std::ranges::all_of(graph.inputs, is_fixed);
  const Inferred inferred = results != nullptr && all_fixed ? Inferred() : infer_types(model);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    Value& output = *graph.outputs[i];
    const bool is_declared = all_fixed && results != nullptr
                                 ? is_fixed(&output)
                                 : declaration_of(output).shape.has_value();
    if (!is_tensor(output) || is_declared) continue;
    if (results != nullptr && results->at(i).size() == 1) {
      declare(output, declaration_like(results->at(i)[0], [&](size_t axis) {
                return all_fixed || is_fixed_in(inferred, output.name, axis);
              }));
    } else if (inferred.contains(output.name)) {
      TensorType type = inferred.at(output.name);
      if (!type.ranked && in_source.contains(output.name)) {
        type = in_source.at(output.name);
        std::ranges::fill(type.shape, model.unknown_size());
      }
      declare(output, declaration_of({.type = type, .declared = output.declared}));
    }
  }
  graph.ports.clear();
}

}  // namespace onnxport::reduce
