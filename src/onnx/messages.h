// The graph as serialised ONNX messages, without its initializers. Private to this layer.
#pragma once

#include "ir/graph.h"

namespace onnxport {

/// A ModelProto without its graph.
std::string model_header(const Model& model);
/// The model's GraphProto without its initializers.
std::string graph_structure(const Model& model);

}  // namespace onnxport
