#include "support/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "support/lists.h"

namespace onnxport {
namespace {

constexpr std::string_view kRed = "1;31", kYellow = "1;33", kBlue = "1;34", kBold = "1";

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// The code of the diagnostic that starts on this line, if one does. No name from a model can start
/// a line, because `printable` leaves no line break in it.
std::string code_in(const std::string& line) {
  if (!line.starts_with("error[") && !line.starts_with("warning[")) return "";
  const size_t begin = line.find('[') + 1, end = line.find("]:");
  return end == std::string::npos ? "" : line.substr(begin, end - begin);
}

std::string painted(std::string_view style, std::string_view text) {
  return fmt::format("\x1b[{}m{}\x1b[0m", style, text);
}

std::string coloured(const std::string& line) {
  if (!code_in(line).empty()) {
    const size_t colon = line.find(':');
    return painted(line.starts_with("error") ? kRed : kYellow, line.substr(0, colon)) +
           painted(kBold, line.substr(colon));
  }
  const size_t begin = std::min(line.find_first_not_of(' '), line.size());
  for (const std::string_view label : {"-->", "= note:", "= help:"})
    if (line.compare(begin, label.size(), label) == 0)
      return line.substr(0, begin) + painted(kBlue, label) + line.substr(begin + label.size());
  return line;
}

}  // namespace

bool is_smart_terminal(int descriptor) {
  return isatty(descriptor) != 0 && environment("TERM") != "dumb";
}

std::string explain_hint(const std::string& text) {
  std::vector<std::string> codes;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);)
    if (const std::string code = code_in(line); !code.empty() && !contains(codes, code))
      codes.push_back(code);
  // These two already say which command to run.
  std::erase_if(codes, [](const auto& code) { return code == "usage" || code == "unknown-code"; });
  if (codes.empty()) return "";
  return fmt::format("For more about {}, run `onnxport explain {}`.",
                     codes.size() == 1 ? "this" : "a code", codes[0]);
}

std::string for_reader(const std::string& text, int descriptor) {
  if (isatty(descriptor) == 0) return text;
  const bool has_colour = is_smart_terminal(descriptor) && environment("NO_COLOR").empty();
  std::string out;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);)
    out += (has_colour ? coloured(line) : line) + "\n";
  const std::string hint = explain_hint(text);
  return hint.empty() ? out : out + hint + "\n";
}

}  // namespace onnxport
