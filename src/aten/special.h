// What the special functions share. They are computed in float64, from series.
#pragma once

#include <numbers>

#include "aten/numerics.h"

namespace onnxport::special {

using std::numbers::pi;

inline Val wide(Val x) { return cast(x, DType::Float64); }
inline Val abs(Val x) { return op("Abs", {x}); }
inline Val exp(Val x) { return op("Exp", {x}); }
inline Val log(Val x) { return op("Log", {x}); }
inline Val sqrt(Val x) { return op("Sqrt", {x}); }
inline Val sin(Val x) { return op("Sin", {x}); }
inline Val cos(Val x) { return op("Cos", {x}); }

using Terms = std::vector<double>;
/// terms[0] + terms[1] * z + terms[2] * z**2 + ...
Val polynomial(Val z, const Terms& terms);
Val lgamma(Val x);
/// How often a loop must run to serve every element: the largest of `counts`, and at least 0.
Dim most_of(Val counts);

}  // namespace onnxport::special
