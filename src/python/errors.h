// Errors and text between Python and C++.
#pragma once

#include <nanobind/nanobind.h>

#include "support/diagnostic.h"

namespace onnxport::python {

/// Neither of these fails on text that is not valid Unicode: they escape it.
nanobind::str to_str(std::string_view text);
std::string from_str(nanobind::handle text);
/// Python's `str(object)`.
inline std::string shown(nanobind::handle object) { return from_str(nanobind::str(object)); }

/// Throws the C++ Error that an `onnxport.Error` stands for. Returns for any other exception.
void rethrow_if_ours(const nanobind::python_error& error);

/// Calls Python code that raises `onnxport.Error`, for C++ code that catches Error.
template <typename Function>
auto calling_python(const Function& function) {
  try {
    return function();
  } catch (const nanobind::python_error& error) {
    rethrow_if_ours(error);
    throw;
  }
}

/// Adds Location, Diagnostic and `error`, and makes Error arrive in Python as `onnxport.Error`.
void bind_errors(nanobind::module_& module);

}  // namespace onnxport::python
