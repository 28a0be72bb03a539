// A file's graph as one HTML page that needs nothing else.
#pragma once

#include <unordered_map>

#include "inspect/changes.h"

namespace onnxport {

/// A page holds all its nodes, and a browser must read them before it shows any.
constexpr size_t kMostPageNodes = 200'000;

/// How far a file's values are from a reference's.
struct ErrorTrace {
  /// What was compared, and at which sizes.
  std::string title;
  /// By the name of a value.
  std::unordered_map<std::string, double> errors;
  /// The id of the node that the difference goes back to, and sentences about it.
  std::optional<size_t> culprit;
  std::vector<std::string> notes;
};

struct PageContent {
  const Inspection& file;
  /// Those that led to `file`, if any.
  const Changes* changes = nullptr;
  ErrorTrace trace;
  /// Why verification failed.
  std::vector<Diagnostic> failures;
  /// Beside that of `file`, the paths that texts may hold. The page has only their last parts.
  std::vector<std::filesystem::path> paths;
};

/// Throws Error if the file has too many nodes.
std::string page_of(const PageContent& content);

}  // namespace onnxport
