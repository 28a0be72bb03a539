#include "onnx/attributes.h"

#include "onnx/wire.h"
#include "ops/schema.h"

namespace onnxport {
namespace {

using Proto = onnx::AttributeProto;

/// Early writers left the type out.
Proto::AttributeType type_of(const Proto& proto, const Fields& held) {
  if (proto.type() != Proto::UNDEFINED) return proto.type();
  if (proto.has_f()) return Proto::FLOAT;
  if (proto.has_i()) return Proto::INT;
  if (proto.has_s()) return Proto::STRING;
  if (proto.floats_size() > 0) return Proto::FLOATS;
  if (proto.ints_size() > 0) return Proto::INTS;
  if (proto.strings_size() > 0) return Proto::STRINGS;
  if (one_of(held, Proto::kTFieldNumber)) return Proto::TENSOR;
  return one_of(held, Proto::kGFieldNumber) ? Proto::GRAPH : Proto::UNDEFINED;
}

std::optional<Attribute> value_of(const Proto& proto, const Fields& held, TensorReader& tensors) {
  if (!proto.ref_attr_name().empty())
    return AttributeReference{proto.ref_attr_name(), proto.type()};
  const auto dense = [&](std::string_view bytes) { return tensors.dense(bytes).content; };
  const auto sparse = [&](std::string_view bytes) { return tensors.sparse(bytes).content; };
  switch (type_of(proto, held)) {
    case Proto::FLOAT: return double{proto.f()};
    case Proto::INT: return proto.i();
    case Proto::STRING: return proto.s();
    case Proto::FLOATS: return std::vector<double>(proto.floats().begin(), proto.floats().end());
    case Proto::INTS: return Ints(proto.ints().begin(), proto.ints().end());
    case Proto::STRINGS: return std::vector(proto.strings().begin(), proto.strings().end());
    case Proto::TENSOR: return dense(one_of(held, Proto::kTFieldNumber).value_or(""));
    case Proto::TENSORS: return mapped(all_of(held, Proto::kTensorsFieldNumber), dense);
    case Proto::SPARSE_TENSOR:
      return sparse(one_of(held, Proto::kSparseTensorFieldNumber).value_or(""));
    case Proto::SPARSE_TENSORS:
      return mapped(all_of(held, Proto::kSparseTensorsFieldNumber), sparse);
    default: return std::nullopt;
  }
}

std::string remaining_fields(Proto& proto) {
  proto.clear_type(), proto.clear_ref_attr_name();
  proto.clear_f(), proto.clear_i(), proto.clear_s();
  proto.clear_floats(), proto.clear_ints(), proto.clear_strings();
  return proto.SerializeAsString();
}

/// Sets what protobuf can hold cheaply, and appends the other fields to `tail`.
struct Setter {
  Proto& proto;
  std::string& tail;

  void operator()(int64_t number) const { proto.set_i(number); }
  void operator()(double number) const { proto.set_f(static_cast<float>(number)); }
  void operator()(const std::string& text) const { proto.set_s(text); }
  void operator()(const Tensor& tensor) const {
    append_field(tail, Proto::kTFieldNumber, whole_tensor(tensor));
  }
  void operator()(const SparseTensor& sparse) const {
    append_field(tail, Proto::kSparseTensorFieldNumber, whole_tensor(sparse));
  }
  void operator()(const AttributeReference& to) const { proto.set_ref_attr_name(to.name); }
  void operator()(const OpaqueAttribute& opaque) const { tail = opaque.fields; }
  template <typename Item>
  void operator()(const std::vector<Item>& list) const {
    for (const Item& item : list) add(item);
  }

  void add(int64_t number) const { proto.add_ints(number); }
  void add(double number) const { proto.add_floats(static_cast<float>(number)); }
  void add(const std::string& text) const { proto.add_strings(text); }
  void add(const Tensor& tensor) const {
    append_field(tail, Proto::kTensorsFieldNumber, whole_tensor(tensor));
  }
  void add(const SparseTensor& sparse) const {
    append_field(tail, Proto::kSparseTensorsFieldNumber, whole_tensor(sparse));
  }
};

}  // namespace

ReadAttribute read_attribute(std::string_view message, TensorReader& tensors) {
  Proto proto;
  const Fields held =
      parse_except(message, proto,
                   {Proto::kTFieldNumber, Proto::kTensorsFieldNumber, Proto::kGFieldNumber,
                    Proto::kGraphsFieldNumber, Proto::kSparseTensorFieldNumber,
                    Proto::kSparseTensorsFieldNumber});
  ReadAttribute attribute{proto.name(), value_of(proto, held, tensors)};
  proto.clear_name();
  if (!attribute.value && type_of(proto, held) == Proto::GRAPH) {
    attribute.graphs = {one_of(held, Proto::kGFieldNumber).value_or("")};
  } else if (!attribute.value && proto.type() == Proto::GRAPHS) {
    attribute.graphs = all_of(held, Proto::kGraphsFieldNumber);
    attribute.is_list = true;
  }
  if (attribute.value || !attribute.graphs.empty()) {
    attribute.other_fields = remaining_fields(proto);
  } else {
    attribute.value = opaque_attribute(message);
  }
  return attribute;
}

OpaqueAttribute opaque_attribute(std::string_view message) {
  OpaqueAttribute opaque;
  while (!message.empty())
    if (const Field field = take_field(message); field.number != Proto::kNameFieldNumber)
      opaque.fields += field.whole;
  return opaque;
}

std::string attribute_message(const std::string& name, const Attribute& attribute) {
  Proto proto;
  std::string tail;
  proto.set_name(name);
  if (const AttributeKind kind = kind_of(attribute); kind != AttributeKind::Undefined)
    proto.set_type(static_cast<Proto::AttributeType>(kind));
  std::visit(Setter{proto, tail}, attribute);
  return proto.SerializeAsString() + tail;
}

std::string attribute_message(const std::string& name, const std::vector<std::string>& graphs,
                              bool is_list) {
  Proto proto;
  proto.set_name(name);
  proto.set_type(is_list ? Proto::GRAPHS : Proto::GRAPH);
  std::string message = proto.SerializeAsString();
  for (const std::string& graph : graphs)
    append_field(message, is_list ? int{Proto::kGraphsFieldNumber} : Proto::kGFieldNumber, graph);
  return message;
}

}  // namespace onnxport
