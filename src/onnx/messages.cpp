#include "onnx/messages.h"

#include <unordered_set>

#include "onnx/attributes.h"
#include "onnx/declarations.h"
#include "onnx/wire.h"
#include "onnx/writable.h"

namespace onnxport {
namespace {

using onnx::FunctionProto, onnx::GraphProto, onnx::ModelProto, onnx::NodeProto;

/// Longer expressions help no reader, so inside the graph those axes stay unnamed.
constexpr size_t kLongestInnerAxis = 80;

void set_entry(onnx::StringStringEntryProto& entry, const std::string& key,
               const std::string& text) {
  entry.set_key(key);
  entry.set_value(text);
}

template <typename Proto>
void add_opsets(const Opsets& opsets, Proto& proto) {
  for (const auto& [domain, version] : opsets) {
    onnx::OperatorSetIdProto& entry = *proto.add_opset_import();
    entry.set_domain(domain);
    entry.set_version(version);
  }
}

std::string fields_of(const std::shared_ptr<const Extras>& extras) {
  return extras != nullptr ? extras->fields : "";
}

/// Appends a ValueInfoProto, unless there is nothing to say.
void append_type(std::string& message, int field, const Value& value) {
  const Declaration declaration = declaration_of(value, kLongestInnerAxis);
  if (!value.omitted && (declaration.dtype != DType::Unknown || !declaration.other_type.empty()))
    append_field(message, field, declaration_message(value.name, declaration));
}

/// A function has no initializers.
std::string constant_node(const Value& value) {
  NodeProto proto;
  proto.set_op_type("Constant");
  proto.add_output(value.name);
  std::string message = proto.SerializeAsString();
  append_field(message, NodeProto::kAttributeFieldNumber,
               value.constant ? attribute_message("value", *value.constant)
                              : attribute_message("sparse_value", *value.sparse));
  return message;
}

class Encoder {
 public:
  /// An exported model says where each node comes from.
  explicit Encoder(const Model& model) : with_locations_(model.extras == nullptr) {}

  std::string graph(const Graph& graph, const std::string& name_if_none) const {
    std::string message;
    append_field(message, GraphProto::kNameFieldNumber,
                 graph.name.empty() ? name_if_none : graph.name);
    for (const Value* input : graph.inputs)
      append_field(message, GraphProto::kInputFieldNumber,
                   declaration_message(input->name, declaration_of(*input)));
    for (const Value* output : graph.outputs)
      append_field(message, GraphProto::kOutputFieldNumber,
                   declaration_message(output->name, declaration_of(*output)));
    const std::unordered_set<const Value*> outputs(graph.outputs.begin(), graph.outputs.end());
    for (const Node* each : graph.nodes) {
      append_field(message, GraphProto::kNodeFieldNumber, node(*each));
      for (const Value* result : each->outputs)
        if (!outputs.contains(result))
          append_type(message, GraphProto::kValueInfoFieldNumber, *result);
    }
    return std::move(message) + fields_of(graph.extras);
  }

  std::string function(const Function& function) const {
    const Graph& graph = function.graph;
    FunctionProto proto;
    proto.set_name(function.op.substr(qualified_op(function.domain, "").size()));
    proto.set_domain(function.domain);
    if (!function.overload.empty()) proto.set_overload(function.overload);
    for (const Value* input : graph.inputs) proto.add_input(input->name);
    for (const Value* output : graph.outputs) proto.add_output(output->name);
    for (const std::string& name : function.attribute_names) proto.add_attribute(name);
    add_opsets(function.opsets, proto);
    std::string message = proto.SerializeAsString();
    for (const auto& [name, value] : function.defaults)
      append_field(message, FunctionProto::kAttributeProtoFieldNumber,
                   attribute_message(name, value));
    // A function may be called with many types, so only those that it declared are written.
    const auto declare = [&](const std::vector<Value*>& values) {
      for (const Value* value : values)
        if (value->declared != nullptr)
          append_field(message, FunctionProto::kValueInfoFieldNumber,
                       declaration_message(value->name, *value->declared));
    };
    declare(graph.inputs);
    for (const Value* constant : stored_values(graph))
      append_field(message, FunctionProto::kNodeFieldNumber, constant_node(*constant));
    for (const Node* each : graph.nodes) {
      append_field(message, FunctionProto::kNodeFieldNumber, node(*each));
      declare(each->outputs);
    }
    return std::move(message) + fields_of(function.extras);
  }

 private:
  std::string node(const Node& node) const {
    NodeProto proto;
    proto.set_op_type(std::string(node.op_type()));
    if (!node.name.empty()) proto.set_name(node.name);
    if (!node.domain.empty()) proto.set_domain(node.domain);
    if (!node.overload.empty()) proto.set_overload(node.overload);
    for (const Value* input : node.inputs) proto.add_input(input != nullptr ? input->name : "");
    for (const Value* output : node.outputs) proto.add_output(output->omitted ? "" : output->name);
    if (with_locations_) {
      set_entry(*proto.add_metadata_props(), "module", node.where->module);
      set_entry(*proto.add_metadata_props(), "source", node.where->brief());
    }
    std::string message = proto.SerializeAsString();
    const auto add = [&](const std::string& name, std::string attribute) {
      if (node.extras != nullptr && node.extras->attribute_fields.contains(name))
        attribute += node.extras->attribute_fields.at(name);
      append_field(message, NodeProto::kAttributeFieldNumber, attribute);
    };
    for (const auto& [name, value] : node.attributes) add(name, attribute_message(name, value));
    std::map<std::string, std::vector<std::string>> lists;
    for (const auto& [key, body] : node.bodies) {
      std::string encoded = graph(body, node.name + "/" + key);
      if (body.position) {
        std::vector<std::string>& list = lists[key.substr(0, key.rfind('['))];
        list.resize(std::max(list.size(), *body.position + 1));
        list[*body.position] = std::move(encoded);
      } else {
        add(key, attribute_message(key, {std::move(encoded)}, false));
      }
    }
    for (const auto& [name, list] : lists) add(name, attribute_message(name, list, true));
    return std::move(message) + fields_of(node.extras);
  }

  bool with_locations_;
};

}  // namespace

std::string model_header(const Model& model) {
  ModelProto proto;
  if (model.extras != nullptr) {
    proto.MergeFromString(model.extras->fields);
  } else {
    proto.set_producer_name("onnxport");
    proto.set_producer_version(ONNXPORT_VERSION);
  }
  proto.set_ir_version(model.ir_version);
  add_opsets(model.opsets, proto);
  for (const auto& [key, text] : model.metadata) set_entry(*proto.add_metadata_props(), key, text);
  std::string message = proto.SerializeAsString();
  for (const Function& function : model.functions)
    append_field(message, ModelProto::kFunctionsFieldNumber, Encoder(model).function(function));
  return message;
}

std::string graph_structure(const Model& model) {
  return Encoder(model).graph(model.graph, "main");
}

}  // namespace onnxport
