// Finding the node that a runtime gets wrong in a file that is right.
#pragma once

#include "verify/locate.h"

namespace onnxport {

/// Runs ever shorter beginnings of the graph, each with one node's results as its only outputs, so
/// that the runtime optimizes them as it does the whole. Throws Error if they all run well.
Culprit bisect_runtime(const Model& model, const Dispute& dispute, const Interrupt& interrupt);

}  // namespace onnxport
