// Elementwise operators on expressions. Private to this layer.
// Each function gives nothing where its answer could differ from the runtime's.
#pragma once

#include "ops/rules.h"

namespace onnxport {

/// Whether tensors of this type are evaluated as expressions.
bool is_evaluated(DType dtype);

/// What a tensor of type `dtype` holds once `e` is stored in it.
std::optional<Expr> stored(Expr e, DType dtype);

/// Whether `element_of` knows the operator.
bool is_elementwise(std::string_view op);

/// One element of the result of the elementwise operator `op`, before it is stored.
std::optional<Expr> element_of(std::string_view op, const std::vector<Expr>& operands);

}  // namespace onnxport
