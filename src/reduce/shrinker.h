// Trying ever smaller models, and keeping each that still fails.
#pragma once

#include <chrono>

#include "reduce/failure.h"
#include "reduce/specimen.h"

namespace onnxport::reduce {

class Shrinker {
 public:
  Shrinker(const Oracle& oracle, const Runner& trusted) : oracle_(oracle), trusted_(trusted) {}

  /// Whether the model fails on these inputs. If so, that is the failure to keep.
  bool start(const Model& model, const Feed& feed);
  /// Whether a model that does next to nothing fails in the same way.
  bool fails_on_anything();
  /// Whether it ended within the time.
  bool shrink(double seconds);

  const Specimen& smallest() const { return smallest_; }
  const Failure& failure() const { return latest_; }
  size_t attempts() const { return attempts_; }

 private:
  /// Thrown when the time is over.
  struct OutOfTime : std::exception {};

  std::optional<Failure> test(Specimen& specimen, bool must_be_valid, bool& is_valid);
  bool keeps(Specimen candidate, bool is_resized = false);
  bool keeps(const NodeList& nodes, Known known);
  void rebase();
  void drop_ends();
  void drop_stretches();
  bool enter_body();
  void shrink_sizes();

  const Oracle& oracle_;
  Runner trusted_;
  std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<double>> deadline_;
  size_t attempts_ = 0;
  Failure first_, latest_;
  /// Whether ONNX Runtime runs the source as written. Then it must run all that are kept.
  bool is_valid_ = false;
  /// Whether the failure stays when every input has one shape.
  bool fixed_ = false;
  Specimen smallest_;
  Inferred inferred_;  // in the source

  /// What candidates are cut from, those of its nodes that are left, and the values they take.
  Specimen base_;
  NodeList nodes_;
  Known known_;
};

}  // namespace onnxport::reduce
