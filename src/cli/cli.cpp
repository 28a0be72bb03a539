#include "cli/cli.h"

#include "cli/check_command.h"
#include "cli/command.h"
#include "cli/examples.h"
#include "cli/explain_command.h"
#include "cli/file_options.h"
#include "cli/inputs.h"
#include "cli/inspect_command.h"
#include "cli/peer_options.h"
#include "cli/reduce_command.h"
#include "cli/targets_command.h"
#include "driver/halving.h"
#include "driver/on_target.h"
#include "driver/targeting.h"
#include "driver/verify.h"
#include "support/errors.h"
#include "support/progress.h"
#include "support/spelling.h"

namespace onnxport {
namespace {

/// What a shell reports for a program that Ctrl-C ended.
constexpr int kInterruptedStatus = 130;

/// The example of such a model gives way to `--input`.
bool names_library_model(const std::string& factory) {
  return factory.starts_with("hf:") || factory.starts_with("timm:") ||
         factory.starts_with("torchvision:");
}

class ExportCommand : public ReportCommand {
 public:
  explicit ExportCommand(CLI::App& app)
      : ReportCommand(app, "export", "Export a PyTorch model to a verified ONNX file") {
    command_
        .add_option("factory", factory_,
                    "package.module:name or file.py:name of a function that returns a model, "
                    "(model, args) or (model, args, kwargs); or hf:NAME, timm:NAME or "
                    "torchvision:NAME")
        ->required();
    command_.add_option("out", destination_, "The ONNX file to write")->required();
    add_list("--input", inputs_, "[NAME:]SHAPE[:TYPE]",
             "An input's shape, as in x:B,3,32*H,32*W or ids:B,S:int64");
    command_.add_option("--shapes", "Find the axes that can vary, and print the shapes to keep")
        ->option_text("auto")
        ->check(CLI::IsMember({"auto"}));
    add_list("--range", ranges_, "NAME=LOW:HIGH",
             "The inclusive range of a size; 1 or more if left out");
    add_list("--size", sizes_, "NAME=N", "A size of the example, if the factory gives none");
    command_
        .add_option(
            "--weights", weights_,
            "A state dict to load, from safetensors or torch.save; `none` for random weights")
        ->option_text("FILE");
    add_output_options(options_);
  }

  Report run(Host& host) override {
    InputOptions inputs(inputs_, ranges_, sizes_);
    options_.destination = destination_;
    options_.ranges = inputs.ranges();
    const Targeting target(options_);  // checked before the model is built
    const Progress progress("Exporting");
    show_step("building the model");
    wants_half(options_);
    const bool has_example = host.build_model(factory_, weights_);
    inputs.name_by_position(host.parameters());
    options_.shapes = inputs.shapes();
    const bool is_by_name = names_library_model(factory_);
    options_.auto_shapes = command_.count("--shapes") > 0 ||
                           (is_by_name && inputs_.empty() && !target.profile().fixed_sizes);
    if (!has_example || (is_by_name && !inputs_.empty()))
      return with_made_up_example(host.export_model(inputs.make_example(), options_));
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

/// A command that runs ONNX files.
class FileCommand : public ReportCommand {
 protected:
  FileCommand(CLI::App& app, const std::string& name, const std::string& summary,
              const char* input_help)
      : ReportCommand(app, name, summary) {
    add_list("--input", trials_.inputs, "[NAME:]SHAPE", input_help);
    add_list("--range", trials_.ranges, "LABEL=LOW:HIGH",
             "The inclusive range of a size; for an ONNX file, where to verify it");
    add_list("--example", trials_.examples, "FILE.npz|[NAME:]FILE.npy",
             "Real inputs to verify on; otherwise they are made up");
  }

  FileOptions trials_;
};

class ConvertCommand : public FileCommand {
 public:
  explicit ConvertCommand(CLI::App& app)
      : FileCommand(
            app, "convert",
            "Simplify an ONNX file or move it to another opset, or make one of a saved program",
            "Fix, free or label an input's axes, as in x:B,3,224,224") {
    command_.add_option("in", source_, "The ONNX, .pt2 or TorchScript file to read")->required();
    command_.add_option("out", destination_, "The ONNX file to write")->required();
    add_list("--size", options_.example_sizes, "NAME=N", "A size to run a TorchScript file at");
    add_output_options(options_);
    command_.add_flag("--keep-weight-inputs", options_.keep_weight_inputs,
                      "Do not make constants of inputs that have an initializer");
    add_list("--from", options_.edits.inputs, "TENSOR", "Cut here: this tensor becomes an input");
    add_list("--to", options_.edits.outputs, "TENSOR",
             "Cut here: these tensors become the outputs");
    add_list("--drop", options_.edits.dropped, "NAME",
             "Leave out an output, or an input that nothing reads");
    add_list("--rename", renamed_, "OLD=NEW", "Rename an input or an output");
    peers_.add_to(command_);
  }

  Report run(Host& host) override {
    options_.trial_shapes = FileOptions{peers_.apply(options_, trials_)}.read(host).shapes;
    TrialOptions trials = trials_.read(host);
    options_.source = source_;
    options_.pytorch = host.pytorch();
    options_.edits.renamed = read_renamings(renamed_);
    options_.destination = destination_;
    options_.shapes = std::move(trials.shapes);
    options_.ranges = std::move(trials.ranges);
    options_.examples = std::move(trials.examples);
    return convert_model(options_, host.runtime(), [&] { host.interrupt(); });
  }

 private:
  std::string source_, destination_;
  std::vector<std::string> renamed_;
  PeerOptions peers_;
  ConvertOptions options_;
};

class VerifyCommand : public FileCommand {
 public:
  explicit VerifyCommand(CLI::App& app)
      : FileCommand(app, "verify", "Check that two ONNX files compute the same",
                    "The shape to run an input at, as in x:1,3,H,W") {
    command_.add_option("a", reference_, "The ONNX file that is taken to be right")->required();
    command_.add_option("b", file_,
                        "The ONNX file to compare with it; with --target, `a` again if left out");
    command_.add_option("--target", target_, "Run `b` on this runtime, and `a` on ONNX Runtime");
    command_.add_option("--html", page_, "Write a page with the error along the graph of `b`")
        ->option_text("OUT");
  }

  Report run(Host& host) override {
    const auto interrupt = [&] { host.interrupt(); };
    Runtime& runtime = required(host.runtime());
    const TargetRuntime target(target_, runtime);
    if (!file_ && &target.get() == &runtime)
      throw Error("usage", "one file needs a second, or a `--target` other than ONNX Runtime")
          .usage();
    TrialOptions trials = trials_.read(host);
    trials.runs_file = &target.get();
    const std::string file = file_.value_or(reference_);
    return page_ ? verify_with_page(reference_, file, trials, *page_, runtime, interrupt)
                 : verify_model(reference_, file, trials, runtime, interrupt);
  }

 private:
  std::string reference_;
  std::optional<std::string> file_, target_, page_;
};

/// Read from the arguments, so that it holds also when they cannot be parsed.
bool wants_json(const std::vector<std::string>& arguments) {
  return std::ranges::find(arguments, "--json") < std::ranges::find(arguments, "--");
}

/// For a command line that cannot be parsed: the command or option that may have been meant.
std::string advice_for(const CLI::App& app) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  std::vector<std::string> known;
  if (chosen.empty())
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  const CLI::App& reader = chosen.empty() ? app : *chosen.front();
  for (const CLI::Option* option : reader.get_options())
    if (!option->get_group().empty())
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  std::string see =
      fmt::format("see `onnxport {}--help`", chosen.empty() ? "" : reader.get_name() + " ");
  for (const std::string& word : app.remaining(true))
    if (const auto meant = nearest_word(word.substr(0, word.find('=')), known);
        meant && (chosen.empty() || word.starts_with('-')))
      return fmt::format("did you mean `{}`? Otherwise {}", *meant, see);
  return see;
}

Outcome failure(const Error& error, bool json) {
  const std::vector<Diagnostic> all = diagnostics_of(error);
  return {static_cast<int>(error.diagnostic.fault), json ? to_json(all) + "\n" : "",
          join(mapped(all, &Diagnostic::render), "\n") + "\n"};
}

}  // namespace

Outcome interrupted(const std::vector<std::string>& arguments) {
  Outcome outcome = failure(Error("interrupted", "stopped by Ctrl-C"), wants_json(arguments));
  outcome.status = kInterruptedStatus;
  return outcome;
}

Outcome run_command(const std::vector<std::string>& arguments, Host& host) {
  CLI::App app("Export unmodified PyTorch models to verified ONNX, and simplify ONNX files.",
               "onnxport");
  app.set_version_flag("--version", "onnxport " ONNXPORT_VERSION);
  app.require_subcommand(0, 1);
  const std::unique_ptr<Command> commands[] = {
      std::make_unique<ExportCommand>(app),  std::make_unique<ConvertCommand>(app),
      std::make_unique<CheckCommand>(app),   std::make_unique<VerifyCommand>(app),
      std::make_unique<InspectCommand>(app), std::make_unique<ReduceCommand>(app),
      std::make_unique<TargetsCommand>(app), std::make_unique<ExplainCommand>(app),
  };
  add_examples(app);
  const auto chosen = [&] {
    const auto* found = std::ranges::find_if(commands, &Command::is_chosen);
    return found == std::end(commands) ? nullptr : found->get();
  };
  const bool json = wants_json(arguments);
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
    if (chosen() == nullptr) throw CLI::RequiredError("A command");
    return chosen()->perform(host, json);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    return {.out = text.str()};
  } catch (const CLI::ParseError& error) {
    return failure(Error("usage", "{}", error.what()).help(advice_for(app)).usage(), json);
  } catch (const Error& error) {
    return failure(error, json);
  } catch (const Interrupted&) {
    return interrupted(arguments);
  }
}

}  // namespace onnxport
