// Half precision in an export or a conversion: what it is measured on, and what is then written.
#pragma once

#include "driver/targeting.h"
#include "half/half.h"

namespace onnxport {

/// Throws a usage error for a precision that there is not.
bool wants_half(const ExportOptions& options);
/// Throws a usage error if there is none.
Runtime& half_runtime(Runtime* runtime);

/// The examples, other values, and the sizes that verification would try.
half::Samples samples_for(const Capture& capture, const Signature& signature,
                          const std::vector<Example>& examples);
/// The examples and others like them or, if there are none, made-up inputs at several sizes.
half::Samples samples_for(const Graph& graph, const TrialOptions& options);

struct Halving {
  const ExportOptions& options;
  Targeting& target;
  /// Null if the build has none.
  Runtime* runtime;
  const Staging& staging;
  const Interrupt& interrupt;

  /// Replaces the staged file of `model` by one in half precision, and brings the report up to
  /// date. `ranges` go by the symbols in the shapes of the inputs.
  void apply(const Model& model, half::Samples samples, const Ranges& ranges, Report& report) const;
};

/// For the report of an export whose only example onnxport made up.
Report with_made_up_example(Report report);

}  // namespace onnxport
