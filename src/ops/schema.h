// What ONNX says about each version of each operator. The tables are generated from ONNX itself.
#pragma once

#include "ir/graph.h"

namespace onnxport {

/// Numbered as in ONNX's AttributeProto.
enum class AttributeKind : uint8_t {
  Undefined,
  Float,
  Int,
  String,
  Tensor,
  Graph,
  Floats,
  Ints,
  Strings,
  Tensors,
  Graphs,
  SparseTensor,
  SparseTensors,
  Type,
  Types,
};

/// Undefined for an OpaqueAttribute.
AttributeKind kind_of(const Attribute& attribute);

struct OpSchema {
  enum class Arity : uint8_t { Single, Optional, Variadic };

  struct Parameter {
    std::string_view name;
    /// "T", or a type. Homogeneous parameters that share it have one type.
    std::string_view constraint;
    Arity arity = Arity::Single;
    bool homogeneous = true;
    uint64_t dtypes = 0;  // a bit for each DType that it allows in a tensor
    /// The other types that it allows: "map(int64,float) seq(tensor(bool))".
    std::string_view other_types;

    bool allows(DType dtype) const;
  };

  struct AttributeSpec {
    std::string_view name;
    AttributeKind kind = AttributeKind::Undefined;
    bool required = false;
    std::optional<Attribute> default_value;
  };

  /// The operator in terms of others, as a serialised FunctionProto for `read_function`.
  struct Body {
    int opset = 0;  // the first for which it is meant
    std::string_view function;
  };

  std::string_view op;  // as in `Node::op`
  int since = 0;
  bool deprecated = false;
  int min_inputs = 0, max_inputs = 0, min_outputs = 0, max_outputs = 0;
  std::vector<Parameter> inputs, outputs;
  std::vector<AttributeSpec> attributes;
  /// Oldest first. Empty also where the body depends on the node's types or attributes.
  std::vector<Body> bodies;

  /// The parameter that a position belongs to; null if there is none.
  const Parameter* input(size_t position) const;
  const Parameter* output(size_t position) const;
  const AttributeSpec* attribute(std::string_view name) const;
};

/// The version of `op` that `opset` holds, even if deprecated. Null if the operator is unknown or
/// younger, or if the opset is newer than `newest_opset`. Schemas live for ever, so two opsets hold
/// the same version exactly when the pointers are equal.
const OpSchema* find_schema(std::string_view op, int opset);
inline const OpSchema* find_schema(const Node& node) { return find_schema(node.op, node.opset); }

/// Every version of `op`, oldest first.
std::vector<const OpSchema*> schema_history(std::string_view op);
/// Every operator of every domain that ONNX defines, in sorted order.
std::vector<std::string_view> schema_ops();

/// 0 for a domain that ONNX does not define.
int newest_opset(std::string_view domain = "");
/// The IR version of the first release that has this version of ONNX's own domain.
int ir_version_of(int opset);

}  // namespace onnxport
