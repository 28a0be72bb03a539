// Moving a finished model to half precision, as far as that keeps its results.
#pragma once

#include "half/report.h"
#include "opset/limits.h"
#include "verify/files.h"

namespace onnxport::half {

/// Inputs to measure and to compare on.
struct Sample {
  std::string purpose;
  Point sizes;
  Feed feed;
  /// Otherwise it is left out if the model rejects it.
  bool is_real = false;
};

/// Ways to make one sample, of which the first that the model accepts is used.
using Choices = std::vector<std::function<Sample()>>;
using Samples = std::vector<Choices>;

struct Request {
  Samples samples;
  /// By the symbols in the shapes of the inputs.
  const Ranges& ranges;
  bool half_ports;
  bool verify;
  const opset::Limits& limits;
  /// What runs the finished file. It may be the runtime that measures.
  Runtime& runs_file;
};

struct Halved {
  /// Ready to be written. It borrows the weights that stay as they were.
  std::unique_ptr<Model> model;
  HalfReport report;
  /// The comparisons with the float32 graph.
  std::vector<Trial> trials;
};

/// `model` is ready to be written. Drafts of it are written beside the files in `staging`.
Halved halve(const Model& model, const Request& request, Runtime& runtime, const Staging& staging,
             const Interrupt& interrupt);

}  // namespace onnxport::half
