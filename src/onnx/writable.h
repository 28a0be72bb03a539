// What ONNX asks of a file, but passes need not care about.
#pragma once

#include "ir/graph.h"

namespace onnxport {

/// Gives each output the name of its port, and a node of its own where it needs one. Gives every
/// value a name that nothing in sight shares, keeping those that it has wherever it can. Raises the
/// IR version if the model needs that.
void make_writable(Model& model);

/// The oldest IR version that has the model's opset, types and functions.
int64_t lowest_ir_version(const Model& model);

/// The constants and sparse initializers that a graph and its bodies use, in the order of use.
std::vector<Value*> stored_values(const Graph& graph);
/// Those of the model's graph, then the kept ones and the inputs that have a default.
std::vector<Value*> initializers(const Model& model);

}  // namespace onnxport
