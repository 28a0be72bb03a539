#include "support/diagnostic.h"

#include <optional>

namespace onnxport {

std::string Location::brief() const { return line > 0 ? fmt::format("{}:{}", file, line) : ""; }

std::string Diagnostic::render() const {
  std::string out = fmt::format("error[{}]: {}", code, printable(message));
  const std::string margin(std::to_string(where.line).size(), ' ');
  if (where.line > 0)
    out += fmt::format("\n{}--> {}:{}", margin, printable(where.path), where.line);
  if (!where.text.empty()) out += fmt::format("\n{} | {}", where.line, printable(where.text));
  const auto add = [&](std::string_view label, const std::string& text) {
    out += fmt::format("\n{} = {}: {}", margin, label, printable(text));
  };
  if (!where.module.empty()) add("note", fmt::format("in module `{}`", where.module));
  for (const std::string& text : notes) add("note", text);
  if (!help.empty()) add("help", help);
  return out;
}

Error&& Error::at(const Location& where) {
  if (diagnostic.where.line == 0) diagnostic.where = where;
  return std::move(*this);
}

Error&& Error::note(std::string text) {
  diagnostic.notes.push_back(std::move(text));
  return std::move(*this);
}

Error&& Error::help(std::string text) {
  diagnostic.help = std::move(text);
  return std::move(*this);
}

Error&& Error::usage() {
  diagnostic.fault = Fault::Usage;
  return std::move(*this);
}

namespace {

/// The character at the start of `text`, if it makes a terminal reorder what follows.
std::optional<unsigned> direction_control(std::string_view text) {
  if (text.size() < 3 || text[0] != '\xe2') return std::nullopt;
  const auto byte = [&](size_t i) -> unsigned { return static_cast<unsigned char>(text[i]); };
  if (byte(1) == 0x80 && byte(2) >= 0xaa && byte(2) <= 0xae) return 0x2000 + byte(2) - 0x80;
  if (byte(1) == 0x81 && byte(2) >= 0xa6 && byte(2) <= 0xa9) return 0x2040 + byte(2) - 0x80;
  return std::nullopt;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {  // a C1 control in UTF-8
      out += fmt::format("\\x{:02x}", next);
      ++i;
    } else if (const std::optional<unsigned> control = direction_control(text.substr(i))) {
      out += fmt::format("\\u{:04x}", *control);
      i += 2;
    } else if (byte < 0x20 || byte == 0x7f) {
      out += byte == '\n' || byte == '\t' ? " " : fmt::format("\\x{:02x}", byte);
    } else {
      out += text[i];
    }
  }
  return out;
}

}  // namespace onnxport
