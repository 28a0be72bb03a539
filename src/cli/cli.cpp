#include "cli/cli.h"

#include <CLI/CLI.hpp>

#include "cli/inputs.h"

namespace onnxport {
namespace {

/// What a shell reports for a program that Ctrl-C ended.
constexpr int kInterruptedStatus = 130;

class ExportCommand {
 public:
  explicit ExportCommand(CLI::App& app) {
    CLI::App& command =
        *app.add_subcommand("export", "Export a PyTorch model to a verified ONNX file");
    command
        .add_option("factory", factory_,
                    "package.module:name or file.py:name of a function that returns a model, "
                    "(model, args) or (model, args, kwargs)")
        ->required();
    command.add_option("out", destination_, "The ONNX file to write")->required();
    const auto add_list = [&](const char* name, std::vector<std::string>& list, const char* form,
                              const char* help) {
      command.add_option(name, list, help)->option_text(form)->allow_extra_args(false);
    };
    add_list("--input", inputs_, "[NAME:]SHAPE[:TYPE]",
             "An input's shape, as in x:B,3,32*H,32*W or ids:B,S:int64");
    add_list("--range", ranges_, "NAME=LOW:HIGH",
             "The inclusive range of a size; 1 or more if left out");
    add_list("--size", sizes_, "NAME=N", "A size of the example, if the factory gives none");
    command.add_option("--weights", weights_, "A state dict to load: safetensors or torch.save")
        ->option_text("FILE");
    command.add_option("--target", options_.target, "The runtime that the file is for")
        ->capture_default_str();
    command.add_option("--opset", options_.opset, "Write exactly this opset, or fail");
    command.add_flag_callback(
        "--no-verify", [this] { options_.verify = false; },
        "Do not compare the file with the model");
    command.add_flag("--json")->description("Print the report, or the error, as JSON");
  }

  Report run(Host& host) {
    InputOptions inputs(inputs_, ranges_, sizes_);
    options_.destination = destination_;
    options_.ranges = inputs.ranges();
    check_target(options_);
    const bool has_example = host.build_model(factory_, weights_);
    inputs.name_by_position(host.parameters());
    options_.shapes = inputs.shapes();
    if (!has_example) return host.export_model(inputs.make_example(), options_);
    if (inputs.describes_example())
      throw Error("usage",
                  "the factory gives the example, so `--size` and input types have no effect")
          .help("leave them out, or return only the model from the factory")
          .usage();
    return host.export_model({}, options_);
  }

 private:
  std::string factory_;
  std::string destination_;
  std::vector<std::string> inputs_, ranges_, sizes_;
  std::optional<std::string> weights_;
  ExportOptions options_;
};

Outcome failure(const Error& error, bool json) {
  const Diagnostic& diagnostic = error.diagnostic;
  return {static_cast<int>(diagnostic.fault), json ? to_json(diagnostic) + "\n" : "",
          diagnostic.render() + "\n"};
}

}  // namespace

Outcome run_command(const std::vector<std::string>& arguments, Host& host) {
  CLI::App app("Export unmodified PyTorch models to verified ONNX.", "onnxport");
  app.set_version_flag("--version", "onnxport " ONNXPORT_VERSION);
  ExportCommand command(app);
  // Read here, so that it holds also when the other arguments cannot be parsed.
  const bool json = contains(arguments, "--json");
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command");
    const Report report = command.run(host);
    return {.out = (json ? to_json(report) : to_text(report)) + "\n"};
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    return {.out = text.str()};
  } catch (const CLI::ParseError& error) {
    return failure(Error("usage", "{}", error.what()).help("see `onnxport export --help`").usage(),
                   json);
  } catch (const Error& error) {
    return failure(error, json);
  } catch (const Interrupted&) {
    Outcome outcome = failure(Error("interrupted", "stopped by Ctrl-C"), json);
    outcome.status = kInterruptedStatus;
    return outcome;
  }
}

}  // namespace onnxport
