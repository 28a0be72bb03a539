// The flags of onnxsim and OnnxSlim that `convert` takes.
#pragma once

#include "cli/file_options.h"

namespace onnxport {

struct PeerFlag {
  using Words = std::vector<std::string>;
  struct Request {
    ConvertOptions& options;
    FileOptions& files;
    /// Shapes to verify at, which the result does not declare.
    Words test_shapes;
  };
  enum class Takes { Nothing, One, AtMostOne, Some, Any };

  const char* names;
  Takes takes;
  const char* form;
  /// For a flag that is refused, the reason.
  const char* help;
  /// Null for a flag that is refused.
  void (*apply)(const Words& words, Request& request) = nullptr;
};

std::span<const PeerFlag> peer_flags();

}  // namespace onnxport
