// Where along its graph a file parts from its reference.
#pragma once

#include "verify/files.h"

namespace onnxport {

/// A result that has a counterpart in the reference. Nodes are given by the `Node::id` that
/// `read_model` gives them.
struct NodeError {
  size_t node = 0;
  std::string result;
  /// An estimate of the norm of the difference, as a share of the result's norm. Infinite if the
  /// shapes differ, or the places of NaN and infinity.
  double error = 0;
};

/// The node that a difference goes back to.
struct Culprit {
  enum class Cause {
    Fault,     // it is wrong, or cannot run
    Rounding,  // it only magnifies errors that are harmless before it
    Runtime,   // it is right, and the runtime computes something else
  };

  size_t node = 0;
  Cause cause = Cause::Fault;
  Location where;
  /// Sentences for the user. The first names the node.
  std::vector<std::string> notes;
};

struct Divergence {
  /// "at B=2 (odd sizes)"
  std::string occasion;
  /// What `verify_file` throws; unset if the file passes.
  std::optional<Diagnostic> failure;
  /// In the order of the file's nodes. Empty if the runtime is at fault, or the search failed.
  std::vector<NodeError> errors;
  std::optional<Culprit> culprit;
};

/// Verifies `file` and follows it through the trial that fails, or else through the first. Throws
/// Error if the two cannot be compared at all.
Divergence divergence_of(const std::filesystem::path& reference, const std::filesystem::path& file,
                         const TrialOptions& options, Runtime& runtime, const Interrupt& interrupt);

}  // namespace onnxport
