// The text of each diagnostic's code. Its one source is the files in codes/.
#pragma once

#include <string>
#include <vector>

namespace onnxport {

struct Explanation {
  std::string code;
  std::string topic;
  std::string summary;  // one line
  std::string cause;    // starts with the summary
  std::string example;
  std::string advice;
};

/// By topic.
const std::vector<Explanation>& explanations();
/// Throws a usage error for an unknown code.
const Explanation& explain(const std::string& code);

std::string to_text(const Explanation& explanation);
/// One line for each.
std::string to_text(const std::vector<Explanation>& explanations);
std::string to_json(const std::vector<Explanation>& explanations);

}  // namespace onnxport
