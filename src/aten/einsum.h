// Sums over labelled axes, as matrix products.
#pragma once

#include "ops/builder.h"

namespace onnxport {

/// `path` lists pairs of operands to contract, as PyTorch's does; it may be empty.
Val einsum(const std::string& equation, const Vals& operands, const Ints& path);

}  // namespace onnxport
