// `onnxport reduce`.
#pragma once

#include "cli/command.h"
#include "cli/file_options.h"
#include "driver/verify.h"
#include "reduce/reduce.h"

namespace onnxport {

class ReduceCommand : public Command {
 public:
  explicit ReduceCommand(CLI::App& app)
      : Command(app, "reduce", "Shrink a failing ONNX file to a small one for a bug report") {
    command_.add_option("in", source_, "The ONNX file that fails")->required();
    command_.add_option("out", destination_, "The ONNX file to write; its inputs go beside it")
        ->required();
    command_.add_option("command", options_.command,
                        "After `--`: a program that fails on the file, in place of a runtime. "
                        "{file} and {inputs} stand for the paths");
    command_.add_option("--target", options_.target,
                        "The runtime that the file fails on; onnxruntime if left out");
    command_
        .add_option("--match", options_.match, "Keep only a failure whose message has this text")
        ->option_text("TEXT");
    add_list("--input", trials_.inputs, "[NAME:]SHAPE", "The shape to run an input at");
    add_list("--range", trials_.ranges, "LABEL=LOW:HIGH", "The inclusive range to run a size in");
    add_list("--example", trials_.examples, "FILE.npz|[NAME:]FILE.npy",
             "The inputs that the file fails on; otherwise they are made up");
    command_.add_option("--timeout", options_.timeout, "Seconds for one run of the command")
        ->capture_default_str();
    command_
        .add_option("--time-limit", options_.time_limit,
                    "Seconds after which the smallest file so far is written")
        ->capture_default_str();
  }

  Outcome perform(Host& host, bool json) override {
    options_.source = source_;
    options_.destination = destination_;
    options_.trials = trials_.read(host);
    const Reduction done =
        reduce_model(options_, required(host.runtime()), [&] { host.interrupt(); });
    return {.out = (json ? to_json(done) : to_text(done)) + "\n"};
  }

 private:
  std::string source_, destination_;
  FileOptions trials_;
  ReduceOptions options_;
};

}  // namespace onnxport
