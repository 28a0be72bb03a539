// What the lowerings of linear algebra share. Matrices lie in the last two axes, and algorithms
// keep their shapes fixed and mask what is finished, so that one loop serves every size.
#pragma once

#include "aten/complex_calls.h"

namespace onnxport {

using Step = std::function<Vals(Val index, const Vals& carried)>;
/// A loop, which is written out if it is short, because some runtimes have none.
Vals in_steps(Dim count, Vals carried, const Step& step);

inline Dims batch_of(Val a) { return part(a.shape(), 0, -2); }
/// The order of square matrices.
Dim order_of_square(Val a);
inline Val transposed(Val a) { return transpose(a, -2, -1); }
inline Val times(Val a, Val b) { return op("MatMul", {a, b}); }
inline Val row_numbers(Val a) { return unsqueeze(arange(a.dim(-2)), 1); }
inline Val column_numbers(Val a) { return arange(a.dim(-1)); }
/// Row or column `index`, still as matrices.
Val row_at(Val a, Val index);
Val column_at(Val a, Val index);
/// One number for each matrix, in a shape that broadcasts to them.
inline Val per_matrix(Val x) { return unsqueeze(unsqueeze(x, -1), -1); }
/// The opposite.
inline Val without_matrix_axes(Val x) { return reshape(x, batch_of(x)); }

/// `a` for each matrix of `other`.
Val batched_with(Val a, Val other);
Val identity(const Dims& batch, Dim rows, Dim columns, DType dtype);
Val identity_like(Val a);
Val upper_triangle(Val a);
Val lower_triangle(Val a);
/// The symmetric matrices with the lower triangle of `a`.
Val mirrored(Val a);
/// Whether PyTorch takes the right side `b` of a system for vectors.
bool holds_vectors(Val a, Val b);
/// NaN where PyTorch would raise: in the matrices whose `info` is not 0.
Val unless_failed(Val info, Val result);

/// Solves a @ x = b, and reads only one triangle of `a`.
Val substitute(Val a, Val b, bool upper, bool unit_diagonal = false);
/// Not finite where `a` is singular.
Val inverse_or_nan(Val a);
/// In float64, from the largest down.
Val singular_values(Val a);
/// For `order` 2, -2 or "nuc".
Val spectral_norm(Val x, const Arg& order, const Ints& axes, bool keep);

/// Lets complex matrices use the lowering of `names`, whose first `matrices` arguments and first
/// result are matrices, and which is made of sums, products, inverses and adjoints.
void add_as_real_blocks(Table& table, const std::vector<std::string>& names, size_t matrices = 1);

}  // namespace onnxport
