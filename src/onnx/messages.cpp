#include "onnx/messages.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx-ml.pb.h>

#include <unordered_map>

namespace onnxport {
namespace {

constexpr int kIrVersion = 10;  // the first with metadata on nodes
/// Longer expressions help no reader, so inside the graph those axes stay unnamed.
constexpr size_t kLongestInnerAxis = 80;

void set_entry(onnx::StringStringEntryProto& entry, const std::string& key,
               const std::string& text) {
  entry.set_key(key);
  entry.set_value(text);
}

onnx::TensorProto describe(const Tensor& tensor, const std::string& name) {
  onnx::TensorProto proto;
  proto.set_name(name);
  proto.set_data_type(static_cast<int>(tensor.dtype()));
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  return proto;
}

struct AttributeSetter {
  onnx::AttributeProto& proto;

  void operator()(int64_t number) const {
    proto.set_type(onnx::AttributeProto::INT);
    proto.set_i(number);
  }
  void operator()(double number) const {
    proto.set_type(onnx::AttributeProto::FLOAT);
    proto.set_f(static_cast<float>(number));
  }
  void operator()(const std::string& text) const {
    proto.set_type(onnx::AttributeProto::STRING);
    proto.set_s(text);
  }
  void operator()(const Ints& numbers) const {
    proto.set_type(onnx::AttributeProto::INTS);
    proto.mutable_ints()->Add(numbers.begin(), numbers.end());
  }
  void operator()(const std::vector<double>& numbers) const {
    proto.set_type(onnx::AttributeProto::FLOATS);
    for (const double number : numbers) proto.add_floats(static_cast<float>(number));
  }
  void operator()(const Tensor& tensor) const {
    proto.set_type(onnx::AttributeProto::TENSOR);
    *proto.mutable_t() = describe(tensor, "");
    std::string& bytes = *proto.mutable_t()->mutable_raw_data();
    tensor.stream([&](std::string_view piece) { bytes += piece; });
  }
  void operator()(const auto&) const {
    throw Error("unsupported-attribute", "cannot write the attribute `{}`", proto.name());
  }
};

class GraphEncoder {
 public:
  void encode(const Graph& graph, const std::string& name, onnx::GraphProto& proto) {
    proto.set_name(name);
    for (const Value* input : graph.inputs) encode(*input, SIZE_MAX, *proto.add_input());
    for (const Value* output : graph.outputs) encode(*output, SIZE_MAX, *proto.add_output());
    for (const Node* node : graph.nodes) {
      encode(*node, *proto.add_node());
      for (const Value* result : node->outputs)
        if (!contains(graph.outputs, result))
          encode(*result, kLongestInnerAxis, *proto.add_value_info());
    }
  }

 private:
  void encode(const Node& node, onnx::NodeProto& proto) {
    proto.set_op_type(node.op);
    proto.set_name(node.name);
    for (const Value* input : node.inputs) proto.add_input(input != nullptr ? input->name : "");
    for (const Value* output : node.outputs) proto.add_output(output->name);
    for (const auto& [key, attribute] : node.attributes) {
      onnx::AttributeProto& entry = *proto.add_attribute();
      entry.set_name(key);
      std::visit(AttributeSetter{entry}, attribute);
    }
    for (const auto& [key, body] : node.bodies) {
      onnx::AttributeProto& entry = *proto.add_attribute();
      entry.set_name(key);
      entry.set_type(onnx::AttributeProto::GRAPH);
      encode(body, node.name + "/" + key, *entry.mutable_g());
    }
    set_entry(*proto.add_metadata_props(), "module", node.where->module);
    set_entry(*proto.add_metadata_props(), "source", node.where->brief());
  }

  void encode(const Value& value, size_t longest_axis, onnx::ValueInfoProto& proto) {
    proto.set_name(value.name);
    onnx::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
    type.set_elem_type(static_cast<int>(value.type.dtype));
    onnx::TensorShapeProto& shape = *type.mutable_shape();
    for (const Dim dim : value.type.shape) {
      onnx::TensorShapeProto::Dimension& axis = *shape.add_dim();
      if (dim.is_constant()) {
        axis.set_dim_value(dim.integer());
      } else if (text_of(dim).size() <= longest_axis) {
        axis.set_dim_param(text_of(dim));
      }
    }
  }

  const std::string& text_of(Dim dim) {
    auto [entry, is_new] = texts_.try_emplace(dim);
    if (is_new) entry->second = dim.str();
    return entry->second;
  }

  std::unordered_map<Dim, std::string> texts_;
};

std::string field_prefix(int field, size_t size) {
  using Wire = google::protobuf::internal::WireFormatLite;
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream out(&sink);
    out.WriteTag(Wire::MakeTag(field, Wire::WIRETYPE_LENGTH_DELIMITED));
    out.WriteVarint64(size);
  }
  return bytes;
}

}  // namespace

std::string model_header(const Model& model) {
  onnx::ModelProto proto;
  proto.set_ir_version(kIrVersion);
  proto.set_producer_name("onnxport");
  proto.set_producer_version(ONNXPORT_VERSION);
  onnx::OperatorSetIdProto& opset = *proto.add_opset_import();
  opset.set_domain("");
  opset.set_version(kOpset);
  for (const auto& [key, text] : model.metadata) set_entry(*proto.add_metadata_props(), key, text);
  return proto.SerializeAsString();
}

std::string graph_structure(const Graph& graph) {
  onnx::GraphProto proto;
  GraphEncoder().encode(graph, "main", proto);
  return proto.SerializeAsString();
}

std::string tensor_header(const Value& constant) {
  return describe(*constant.constant, constant.name).SerializeAsString();
}

std::string external_tensor(const Value& constant, const std::string& location, size_t offset) {
  onnx::TensorProto proto = describe(*constant.constant, constant.name);
  proto.set_data_location(onnx::TensorProto::EXTERNAL);
  set_entry(*proto.add_external_data(), "location", location);
  set_entry(*proto.add_external_data(), "offset", std::to_string(offset));
  set_entry(*proto.add_external_data(), "length", std::to_string(constant.constant->byte_size()));
  return proto.SerializeAsString();
}

std::string graph_prefix(size_t size) {
  return field_prefix(onnx::ModelProto::kGraphFieldNumber, size);
}

std::string initializer_prefix(size_t size) {
  return field_prefix(onnx::GraphProto::kInitializerFieldNumber, size);
}

std::string raw_data_prefix(size_t size) {
  return field_prefix(onnx::TensorProto::kRawDataFieldNumber, size);
}

}  // namespace onnxport
