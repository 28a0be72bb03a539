// Finding the node at which a graph parts from its reference.
#pragma once

#include "verify/locate.h"

namespace onnxport {

/// Holds each result of `model`, run as written, against the reference's. Throws Error if that
/// cannot be done.
Divergence search_graph(const Model& model, const Dispute& dispute, const Interrupt& interrupt);

}  // namespace onnxport
