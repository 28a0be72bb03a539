#include "onnx/declarations.h"

#include "onnx/limits.h"
#include "onnx/tensors.h"
#include "onnx/wire.h"

namespace onnxport {
namespace {

using Axis = Declaration::Axis;

Axis read_axis(const onnx::TensorShapeProto::Dimension& dim) {
  const bool fixed = dim.has_dim_value() && dim.dim_value() >= 0;
  return {fixed ? std::optional(dim.dim_value()) : std::nullopt, dim.dim_param(), dim.denotation()};
}

Declaration read_type(const onnx::TypeProto& type) {
  if (!type.has_tensor_type()) return {.other_type = type.SerializeAsString()};
  const onnx::TypeProto::Tensor& tensor = type.tensor_type();
  Declaration declaration{.dtype = dtype_numbered(tensor.elem_type()),
                          .denotation = type.denotation()};
  if (tensor.shape().dim_size() > kMostAxes)
    throw Error("too-large", "a value has {} axes; the limit is {}", tensor.shape().dim_size(),
                kMostAxes);
  if (tensor.has_shape()) declaration.shape = mapped(tensor.shape().dim(), read_axis);
  return declaration;
}

void write_type(const Declaration& declaration, onnx::TypeProto& type) {
  if (!declaration.denotation.empty()) type.set_denotation(declaration.denotation);
  type.mutable_tensor_type()->set_elem_type(static_cast<int>(declaration.dtype));
  if (!declaration.shape) return;
  onnx::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
  for (const Axis& axis : *declaration.shape) {
    onnx::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (axis.size) {
      dim.set_dim_value(*axis.size);
    } else if (!axis.label.empty()) {
      dim.set_dim_param(axis.label);
    }
    if (!axis.denotation.empty()) dim.set_denotation(axis.denotation);
  }
}

/// Expressions are interned for good, and the same few recur throughout a graph.
const std::string& text_of(Dim dim) {
  thread_local std::unordered_map<Dim, std::string> texts;
  auto [entry, is_new] = texts.try_emplace(dim);
  if (is_new) entry->second = dim.str();
  return entry->second;
}

TensorType type_with(const Declaration& declaration, const std::function<Dim(const Axis&)>& open) {
  if (!declaration.shape) return TensorType::unknown(declaration.dtype);
  return {declaration.dtype, mapped(*declaration.shape, [&](const Axis& axis) {
            return axis.size ? Dim(*axis.size) : open(axis);
          })};
}

}  // namespace

OutputPort read_declaration(std::string_view message) {
  onnx::ValueInfoProto proto;
  parse_except(message, proto);
  std::string name = proto.name();
  Declaration declaration = read_type(proto.type());
  proto.clear_name(), proto.clear_type();
  declaration.fields = proto.SerializeAsString();
  return {std::move(name), std::make_shared<const Declaration>(std::move(declaration))};
}

std::string declaration_message(const std::string& name, const Declaration& declaration) {
  onnx::ValueInfoProto proto;
  proto.set_name(name);
  if (!declaration.other_type.empty()) {
    proto.mutable_type()->MergeFromString(declaration.other_type);
  } else if (declaration.dtype != DType::Unknown) {
    write_type(declaration, *proto.mutable_type());
  }
  return proto.SerializeAsString() + declaration.fields;
}

Declaration declaration_of(const Value& value, size_t longest_label) {
  Declaration declaration = value.declared != nullptr ? *value.declared : Declaration();
  const TensorType& type = value.type;
  if (!declaration.other_type.empty()) return declaration;
  if (type.dtype != DType::Unknown) declaration.dtype = type.dtype;
  if (!type.ranked) return declaration;
  if (!declaration.shape || declaration.shape->size() != type.shape.size())
    declaration.shape.emplace(type.shape.size());
  for (size_t i = 0; i < type.shape.size(); ++i) {
    const Dim dim = type.shape[i];
    Axis& axis = (*declaration.shape)[i];
    if (dim.is_constant()) {
      axis.size = dim.integer();
    } else if (axis.label.empty() && !is_anonymous(dim) && text_of(dim).size() <= longest_label) {
      axis.label = text_of(dim);
    }
  }
  return declaration;
}

TensorType enforced_type(const Declaration& declaration, Model& model) {
  return type_with(declaration, [&](const Axis&) { return model.unknown_size(); });
}

TensorType shown_type(const Declaration& declaration) {
  return type_with(declaration, [](const Axis& axis) {
    return Expr::symbol(axis.label.empty() ? "?" : axis.label);
  });
}

}  // namespace onnxport
