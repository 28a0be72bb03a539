// Pieces of the reports' lines.
#pragma once

#include <fmt/core.h>

#include <string>

namespace onnxport {

/// "1 node", "2 nodes"
inline std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// Cut short if it would fill several lines of a terminal.
inline std::string shortened(const std::string& text) {
  constexpr size_t kLongestLine = 200;
  if (text.size() <= kLongestLine) return text;
  size_t end = kLongestLine;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;  // not inside a UTF-8 character
  return text.substr(0, end) + "...";
}

}  // namespace onnxport
