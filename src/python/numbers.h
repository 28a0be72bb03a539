// Sizes as Python numbers.
#pragma once

#include "python/session.h"

namespace onnxport::python {

/// The expression of a number, symbolic or not. Empty for any other object.
std::optional<Expr> expr_of(nanobind::handle object);
bool is_symbolic(nanobind::handle object);

/// A plain number for a constant, else a symbolic one. A condition is decided.
nanobind::object number_for(Session& session, Expr e);
nanobind::object plain_number(Expr constant);

/// Adds the class Size, the `node` of a `torch.SymInt`, and the arithmetic on it.
/// Makes a symbolic number stand for `e`, wherever it is held.
void redefine(nanobind::handle number, Expr e);

void bind_numbers(nanobind::module_& module);

}  // namespace onnxport::python
