// The last changes to a graph, after its bodies are in place and before it is written.
#pragma once

#include "dims/facts.h"
#include "ir/graph.h"

namespace onnxport {

/// Runs the passes below, in their order. Each takes time linear in the size of the graph, and
/// keeps every output of a body produced inside that body.
void finish(Model& model, Facts& facts);

/// A constant that is only ever read transposed is stored that way, with no copy in memory.
void transpose_constants(Model& model);

/// Gives a Reshape a constant target where 0 ("as in the input") and -1 ("the rest") can say it.
void fix_reshape_targets(Model& model, Facts& facts);

void remove_dead_nodes(Model& model);

/// Names every node and value after its module and operator, uniquely across all bodies.
/// The graph's inputs and outputs keep their names, and named nodes and constants their stems.
void assign_names(Model& model);

}  // namespace onnxport
