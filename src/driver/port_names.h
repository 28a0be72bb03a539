// The names and the labels that the user gives to the inputs and outputs of an export.
#pragma once

#include "driver/axes.h"

namespace onnxport {

/// Starts a note that says where the file does less than was asked for.
constexpr const char* kWarning = "warning: ";

// In these, the last `state` inputs and outputs are the model's state, and keep their names.

/// `own`, with the names in `options` in place of the first ones.
std::vector<std::string> input_names(const std::vector<std::string>& own, size_t state,
                                     const ExportOptions& options);
void name_outputs(Graph& graph, size_t state, const ExportOptions& options);

/// Writes each label on its axis, unless it stands for another size already: runtimes take axes
/// with one label to be equal. Gives lines for the report.
std::vector<std::string> label_axes(Graph& graph, size_t state, const AxisRequests& axes);

}  // namespace onnxport
