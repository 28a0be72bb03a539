// Holding an ONNX file against another, or against a model that was not captured.
#pragma once

#include "onnx/writer.h"
#include "verify/verify.h"

namespace onnxport {

/// Values for one run, by the name of the input. An empty name stands for the only input.
using Feed = std::vector<NamedTensor>;

/// What to run on. Inputs that an example leaves out are made up.
struct TrialOptions {
  /// Shape strings by the name of the input, in place of what the files declare.
  std::map<std::string, std::string> shapes;
  Ranges ranges;  // by the label of an axis
  std::vector<Feed> examples;
  /// What runs the file, if that is not what runs a reference file.
  Runtime* runs_file = nullptr;
};

/// The code of the error that says that the runtime cannot load the reference at all.
constexpr std::string_view kCannotRunSource = "cannot-run-source";

/// Runs both files on the examples or, if there are none, on made-up inputs at several sizes. Each
/// output of `file` must agree with the one of the same name in `reference`. Throws Error at the
/// first difference, and if the reference accepts none of the inputs.
Verification verify_file(const std::filesystem::path& reference, const std::filesystem::path& file,
                         const TrialOptions& options, Runtime& runtime, const Interrupt& interrupt);

/// The same against a model, whose inputs and outputs are in the order of the file's.
Verification verify_file(Source& reference, const std::filesystem::path& file,
                         const TrialOptions& options, Runtime& runtime, const Interrupt& interrupt);

}  // namespace onnxport
