// Several problems that one run found.
#pragma once

#include "support/diagnostic.h"

namespace onnxport {

/// As an Error, it is the first of them.
class Errors : public Error {
 public:
  explicit Errors(const std::vector<Diagnostic>& all)
      : Error("", ""), others(all.begin() + 1, all.end()) {
    diagnostic = all.front();
  }

  std::vector<Diagnostic> others;
};

inline std::vector<Diagnostic> diagnostics_of(const Error& error) {
  const auto* several = dynamic_cast<const Errors*>(&error);
  std::vector<Diagnostic> all = several != nullptr ? several->others : std::vector<Diagnostic>();
  all.insert(all.begin(), error.diagnostic);
  return all;
}

}  // namespace onnxport
