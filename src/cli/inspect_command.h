// `onnxport inspect`.
#pragma once

#include <charconv>

#include "cli/command.h"
#include "driver/inspect.h"

namespace onnxport {

class InspectCommand : public Command {
 public:
  explicit InspectCommand(CLI::App& app)
      : Command(app, "inspect",
                "Show an ONNX file's shapes, requirements and costs, or how two files differ") {
    command_.add_option("file", file_, "The ONNX file to describe")->required();
    command_.add_option("other", other_, "A second file, to show what changed from the first");
    add_list("--size", sizes_, "NAME=N", "Give a size a value, so that formulas become numbers");
    command_.add_option("--html", page_, "Write the graph as a page that works offline")
        ->option_text("OUT");
  }

  Outcome perform(Host& host, bool json) override {
    InspectOptions options{.page = page_};
    for (const std::string& option : sizes_) options.sizes.insert(read_size(option));
    const auto interrupt = [&] { host.interrupt(); };
    const auto print = [&](const auto& report) {
      return Outcome{.out = (json ? to_json(report) : to_text(report)) + "\n"};
    };
    if (!other_) return print(inspect_file(file_, options, interrupt));
    return print(
        inspect_files(file_, *other_, options, page_ ? host.runtime() : nullptr, interrupt));
  }

 private:
  /// A label may hold any character, so it ends at the last `=`.
  static std::pair<std::string, int64_t> read_size(const std::string& option) {
    const size_t at = option.rfind('=');
    const char* end = option.data() + option.size();
    int64_t size = 0;
    if (at == std::string::npos || std::from_chars(&option[at + 1], end, size).ptr != end ||
        size < 1)
      throw Error("usage", "cannot read `--size {}`", option)
          .help("give a name and a whole number of 1 or more, as in `--size H=224`")
          .usage();
    return {option.substr(0, at), size};
  }

  std::string file_;
  std::optional<std::string> other_, page_;
  std::vector<std::string> sizes_;
};

}  // namespace onnxport
