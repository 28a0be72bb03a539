// Finding sizes that a file declares as open and has frozen. Private to this layer.
#pragma once

#include "check/check.h"
#include "check/demands.h"
#include "onnx/reader.h"

namespace onnxport::check {

struct SizeFinding {
  Finding finding;
  bool is_warning = false;
  InputShapes fails_at;
};
using SizeFindings = std::vector<SizeFinding>;

/// It runs after `check_shapes`, and leaves other shapes on the values.
SizeFindings check_open_sizes(Model& model, const Interrupt& interrupt);

/// Warnings, from the shapes that `demands` has given the values.
SizeFindings find_cuts(const Graph& graph, const OpenAxes& axes, const Demands& demands);

}  // namespace onnxport::check
