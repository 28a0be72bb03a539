// What an export did, as data, as text and as JSON.
#pragma once

#include "verify/verify.h"

namespace onnxport {

struct Report {
  std::filesystem::path path;
  std::optional<std::filesystem::path> data_path;
  size_t bytes = 0;
  size_t nodes = 0;
  int opset = kOpset;
  std::string target;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Ranges ranges;
  std::vector<Requirement> requirements;
  /// The ends of the ranges that the file checks.
  std::vector<Cond> guarded;
  std::vector<Branch> branches;
  std::vector<std::string> notes;
  std::optional<Verification> verification;
};

/// Long lists are cut short here; the JSON has everything.
std::string to_text(const Report& report);
std::string to_json(const Report& report);
std::string to_json(const Diagnostic& diagnostic);

}  // namespace onnxport
