// Choosing between the results of two sides of a condition.
#pragma once

#include "ops/builder.h"

namespace onnxport {

/// Arithmetic where the sides differ only in numbers. Otherwise a choice node, with the inputs
/// (condition, a, b), which `schedule` turns into an If. The sides have one type and rank,
/// and `test` is `scalar(cond, DType::Bool)`.
Val choose(Val test, Val a, Val b);
/// Always a choice node, with the type given.
Val choice_of(Val test, Val a, Val b, const TensorType& type);
Expr choose(Cond cond, Expr a, Expr b);

bool is_choice(const Node* node);
Cond condition_of(const Node& choice);

}  // namespace onnxport
