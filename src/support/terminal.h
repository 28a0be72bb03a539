// What is added to the output when a person reads it.
#pragma once

#include <string>

namespace onnxport {

/// Whether the file `descriptor` is a terminal that takes control sequences.
bool is_smart_terminal(int descriptor);

/// A line that points to `onnxport explain` for the diagnostics in `text`; empty if it has none.
std::string explain_hint(const std::string& text);

/// `text` as it should be written to `descriptor`. On a terminal its diagnostics get the hint, and
/// colour unless NO_COLOR is set. Anywhere else it is unchanged.
std::string for_reader(const std::string& text, int descriptor);

}  // namespace onnxport
