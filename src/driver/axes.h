// Exporting without shape strings: the model itself shows how its axes can vary.
#pragma once

#include "driver/export.h"

namespace onnxport {

/// What is asked of one axis, in the terms of `torch.onnx.export`.
struct AxisRequest {
  enum class Kind : uint8_t {
    MayVary,  // it is fixed if the model leaves no choice
    Varies,   // axes with one label are one size only if the model ties them
    Formula,  // it is factor * label + offset, and one label is one size
  };

  /// An input by its position, or an input or an output by its name in the file.
  std::variant<size_t, std::string> port;
  int64_t axis = 0;
  Kind kind = Kind::Varies;
  std::string label;  // may be empty, except in a formula
  /// A low end of 0 stands for none given: it is 1, unless an empty axis is of use.
  Range range{.low = 0};
  int64_t factor = 1;
  int64_t offset = 0;
};
using AxisRequests = std::vector<AxisRequest>;

struct Captured {
  Signature signature;
  std::vector<Example> examples;
  Capture capture;
};

/// Captures the model with the shapes that are given, or else finds them. Inputs and outputs get
/// the names and the labels that were asked for.
Captured capture_model(Exportable& model, const ExportOptions& options, const AxisRequests& axes,
                       const Interrupt& interrupt);

/// `export_model`, with `axes` in place of shapes.
Report export_with_axes(Exportable& model, Runtime& runtime, const ExportOptions& options,
                        const AxisRequests& axes, const Interrupt& interrupt);

}  // namespace onnxport
