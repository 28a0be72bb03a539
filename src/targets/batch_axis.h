// For a converter that guesses which axis of each tensor is the batch, as pnnx does. It starts
// from the first axis at convolutions and their like, and follows that through the whole graph.
#pragma once

#include "opset/opset.h"

namespace onnxport::targets {

/// Whether the node ends a reshape between [N, ...] and [1, N, ...], which takes the batch off the
/// first axis.
bool moves_batch(const Node& node);

/// For a graph of fixed shapes in which no node mixes its first axis. Afterwards each tensor has
/// its batch on the first axis or has none, and either is right. Nothing may simplify the result.
/// Returns the nodes whose results have too many axes.
std::vector<opset::Failure> pin_batch_axis(Model& model);

/// Why such a converter cannot take the model's inputs or outputs.
std::vector<std::string> unusable_ports(const Graph& graph);

}  // namespace onnxport::targets
