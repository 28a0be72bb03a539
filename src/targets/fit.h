// Rewriting a model until a target runs it correctly.
#pragma once

#include "dims/facts.h"
#include "opset/opset.h"
#include "targets/profile.h"

namespace onnxport::targets {

struct Fitting {
  /// Exactly this one, if set.
  std::optional<int64_t> opset;
  /// Runs between `opset::raise` and `opset::lower`, and may be empty if the graph's types are
  /// known. Folding one node may add `added_bytes` to the file, or the usual amount if that is
  /// more.
  std::function<void(int opset, double added_bytes)> simplify;
  /// The user's ranges, by the symbols in the inputs' shapes.
  Ranges ranges;
};

struct Fitted {
  /// Whether nodes may have been added, which then have no names.
  bool changed = false;
  /// How many nodes of each operator the target's limits had rebuilt.
  std::map<std::string, size_t> rebuilt;
  /// How many are computed in another type.
  size_t retyped = 0;
  std::vector<std::string> notes;
};

/// What `fit` throws for nodes that have no exact form.
class Misfit : public Error {
 public:
  Misfit(Error error, std::vector<opset::Failure> failures)
      : Error(std::move(error)), failures(std::move(failures)) {}

  std::vector<opset::Failure> failures;
};

/// Throws a usage error unless the target takes `opset`.
void check_opset(const Profile& profile, std::optional<int64_t> opset);

/// Keeps the model's opset unless another is asked for, or suits the target better.
Fitted fit(Model& model, Facts& facts, const Profile& profile, const Fitting& how);

/// Rebuilds each nearest Resize to given sizes, and changes nothing else. ONNX Runtime divides by a
/// rounded scale, and may then miss the entry that a sample lies on exactly.
void spell_out_nearest(Model& model);

}  // namespace onnxport::targets
