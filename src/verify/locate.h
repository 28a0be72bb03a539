// Tracing a failed verification back to a node.
#pragma once

#include "verify/divergence.h"
#include "verify/watch.h"

namespace onnxport {

/// One run of a file that went wrong.
struct Dispute {
  std::filesystem::path file;
  Feed feed;
  /// What ran the file, and what is taken to run a file as it is written. They may be the same.
  Runtime& tested;
  Runtime& trusted;
  /// Null if its inner results cannot be seen.
  Watchable* reference = nullptr;
  /// "the model"
  std::string_view reference_name;
  /// The graph that the file was written from, if that knows more of where its nodes come from.
  const Graph* written_from = nullptr;

  /// The position of the output that differs. Unset if the file did not run.
  std::optional<size_t> output;
  Tensors got, expected;

  Dispute about(size_t position, const Tensors& given, const Tensors& wanted) && {
    output = position;
    got = given;
    expected = wanted;
    return std::move(*this);
  }
};

/// Adds to `error` the node at fault and its place, or why none was found.
Divergence locate(const Dispute& dispute, Error& error, const Interrupt& interrupt);

/// The errors along a file that passed.
std::vector<NodeError> errors_along(const Dispute& run, const Interrupt& interrupt);

}  // namespace onnxport
