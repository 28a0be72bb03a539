// `onnxport targets`.
#pragma once

#include "cli/command.h"
#include "driver/target_check.h"

namespace onnxport {

class TargetsCommand : public Command {
 public:
  explicit TargetsCommand(CLI::App& app)
      : Command(app, "targets", "List the runtimes that `--target` can name") {}

  Outcome perform(Host& /*host*/, bool json) override {
    return {.out = json ? targets_as_json() : targets_as_text()};
  }
};

}  // namespace onnxport
