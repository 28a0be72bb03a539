// Noise of the size of rounding errors, for files.
#pragma once

#include "verify/inputs.h"
#include "verify/part.h"

namespace onnxport {

/// Each float moved by about the error that a few roundings leave. Other types stay as they are.
Tensor shaken(const Tensor& tensor, Random& random);
Feed shaken(const Feed& feed, Random& random);

/// Multiplies the weights of sums and tables by such noise, with new nodes, so that none is
/// copied. Returns whether there are any.
bool shake_weights(Model& model, Random& random);

}  // namespace onnxport
