// Making the random operators of two models draw the same numbers.
#pragma once

#include "ir/graph.h"

namespace onnxport {

/// Gives a seed to each random node that has none. Nodes whose results have one name in both models
/// get a seed of their own, and the others share one. Returns whether there are random nodes.
bool seed_alike(Model& a, Model& b);

/// For each output, whether a random node can change it.
std::vector<bool> random_outputs(const Model& model);

}  // namespace onnxport
