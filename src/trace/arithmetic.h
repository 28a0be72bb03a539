// Python's operators and numeric functions on sizes.
#pragma once

#include "ops/builder.h"

namespace onnxport {

/// `operation` is named as in Python's `operator`, `math` or builtins. Empty where it has no
/// expression, or raises at the present sizes: the caller then computes on plain numbers.
std::optional<Expr> python_arithmetic(std::string_view operation, const std::vector<Expr>& operands,
                                      Builder& builder);

/// Python's integers have no limit, but those of a file wrap around. False for NaN.
Cond fits_in_64_bits(Expr e);

}  // namespace onnxport
