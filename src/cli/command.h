// What the commands share.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/cli.h"

namespace onnxport {

/// A subcommand with its options.
class Command {
 public:
  Command(CLI::App& app, const std::string& name, const std::string& summary)
      : command_(*app.add_subcommand(name, summary)) {
    command_.add_flag("--json")->description("Print the report, or the error, as JSON");
  }
  virtual ~Command() = default;

  bool is_chosen() const { return command_.parsed(); }
  virtual Outcome perform(Host& host, bool json) = 0;

 protected:
  /// An option that may be repeated.
  void add_list(const char* name, std::vector<std::string>& list, const char* form,
                const char* help) {
    command_.add_option(name, list, help)->option_text(form)->allow_extra_args(false);
  }

  void add_output_options(ExportOptions& options) {
    command_
        .add_option(
            "--target", options.target,
            "The runtime that the file is for, as `onnxport targets` lists them, or a profile")
        ->capture_default_str();
    command_.add_option("--opset", options.opset, "Write exactly this opset, or fail");
    command_
        .add_option("--precision", options.precision, "fp16 for half precision, where it is safe")
        ->capture_default_str();
    command_.add_flag("--half-ports", options.half_ports,
                      "With fp16, make the inputs and outputs float16 too");
    command_.add_flag_callback(
        "--no-verify", [&options] { options.verify = false; },
        "Do not compare the file with the model");
  }

  CLI::App& command_;
};

/// A command that gives a report, or else throws.
class ReportCommand : public Command {
 public:
  using Command::Command;

  virtual Report run(Host& host) = 0;
  Outcome perform(Host& host, bool json) final {
    const Report report = run(host);
    return {.out = (json ? to_json(report) : to_text(report)) + "\n"};
  }
};

}  // namespace onnxport
