// The graph as serialised ONNX messages, without the bytes of its constants. Private to this layer.
#pragma once

#include "ir/graph.h"

namespace onnxport {

/// A ModelProto without its graph.
std::string model_header(const Model& model);
/// A GraphProto without its initializers.
std::string graph_structure(const Graph& graph);

/// A TensorProto whose bytes are to be appended as its `raw_data`.
std::string tensor_header(const Value& constant);
/// A TensorProto whose bytes are in the file `location`.
std::string external_tensor(const Value& constant, const std::string& location, size_t offset);

// Protobuf lets a message be extended by appending fields. Each of these is what precedes `size`
// bytes of one field's content.
std::string graph_prefix(size_t size);
std::string initializer_prefix(size_t size);
std::string raw_data_prefix(size_t size);

}  // namespace onnxport
