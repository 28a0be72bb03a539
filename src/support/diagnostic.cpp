#include "support/diagnostic.h"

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

std::string printable(std::string_view text) {
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {  // a C1 control in UTF-8
      out += fmt::format("\\x{:02x}", next);
      ++i;
    } else if (byte < 0x20 || byte == 0x7f) {
      out += byte == '\n' || byte == '\t' ? " " : fmt::format("\\x{:02x}", byte);
    } else {
      out += text[i];
    }
  }
  return out;
}

}  // namespace onnxport
