// The last changes to a graph, after its bodies are in place and before it is written.
#pragma once

#include "ir/graph.h"

namespace onnxport {

/// Runs the passes below, in their order. Each takes time linear in the size of the graph, and
/// keeps every output of a body produced inside that body.
void finish(Model& model);

void remove_dead_nodes(Model& model);

/// Names every node and value after its module and operator, uniquely across all bodies.
/// The graph's inputs and outputs keep their names, and named nodes and constants their stems.
void assign_names(Model& model);

}  // namespace onnxport
