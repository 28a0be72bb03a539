// The start of an exported graph: reading the sizes off the inputs, and checking them.
#pragma once

#include "trace/capture.h"
#include "trace/signature.h"

namespace onnxport {

/// Gives every size in the scheduled graph its nodes, and adds the guard. The guard fails at run
/// time unless the inputs have the declared form, meet the requirements, and lie within those
/// ends of the ranges that a proof used.
void add_entry(Capture& capture, const Signature& signature);

/// The operator that makes a tensor of this type wait for a zero, and leaves it as it is.
const char* tying_operator(DType dtype);

}  // namespace onnxport
