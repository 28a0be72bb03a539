// The steps of a saved program that give a number, or only assert something.
#pragma once

#include "aten/call.h"

namespace onnxport::saved {

bool is_number_step(const std::string& op);

/// `args` are as the program lists them. The result is None for an assertion.
Arg number_step(const std::string& op, const std::vector<Arg>& args);

Val tensor_from(const Arg& arg);
/// A number, or the one element of a tensor.
Expr number_from(const Arg& arg);

}  // namespace onnxport::saved
