// Diagnostics as data, and the one exception that carries them.
#pragma once

#include <fmt/core.h>

#include <exception>
#include <string>
#include <string_view>
#include <vector>

namespace onnxport {

/// A place in the user's program.
struct Location {
  std::string path;    // as Python knows it; shown to the user, never written to a model
  std::string file;    // relative to its package, so safe to write to a model
  int line = 0;        // 0 when unknown
  std::string module;  // "encoder.layers.3"; empty for the root
  std::string text;    // the source line

  std::string brief() const;
};

/// Whose fault an error is. The value is the command line's exit status.
enum class Fault { Model = 1, Usage = 2 };

struct Diagnostic {
  std::string code;
  std::string message;
  Location where;
  std::vector<std::string> notes;
  std::string help;
  Fault fault = Fault::Model;

  std::string render() const;
};

class Error : public std::exception {
 public:
  template <typename... Args>
  Error(std::string_view code, fmt::format_string<Args...> format, Args&&... args) {
    diagnostic.code = code;
    diagnostic.message = fmt::format(format, std::forward<Args>(args)...);
  }

  /// The first location given stays, because it is the nearest to the cause.
  Error&& at(const Location& where);
  Error&& note(std::string text);
  Error&& help(std::string text);
  Error&& usage();

  const char* what() const noexcept override { return diagnostic.message.c_str(); }

  Diagnostic diagnostic;
};

/// `text` with control characters spelled out, so that a terminal shows it and does not obey it.
std::string printable(std::string_view text);

}  // namespace onnxport
