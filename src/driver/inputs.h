// What `convert` does to a model's inputs.
#pragma once

#include "dims/facts.h"
#include "ir/graph.h"

namespace onnxport {

/// An empty name stands for the only input. An unknown one is a usage error.
Value& input_named(const Graph& graph, const std::string& name);

/// Makes constants of the inputs that have an initializer, and returns their names.
std::vector<std::string> freeze_weight_inputs(Model& model);

/// Fixes and labels open axes, from shape strings by the name of the input. An empty name stands
/// for the only input. Every mismatch is a usage error.
void set_input_shapes(Model& model, const std::map<std::string, std::string>& shapes);

/// A runtime lets an open axis have any size, so that is all that is known.
Facts facts_of_inputs(const Graph& graph);

/// `labelled` is by the labels of the inputs' axes, and the result by their symbols.
Ranges ranges_of_axes(const Graph& graph, const Ranges& labelled);

}  // namespace onnxport
