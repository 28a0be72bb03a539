// `onnxport check`.
#pragma once

#include "cli/command.h"
#include "driver/target_check.h"

namespace onnxport {

class CheckCommand : public Command {
 public:
  explicit CheckCommand(CLI::App& app)
      : Command(app, "check", "List everything that is wrong with an ONNX file") {
    command_.add_option("file", file_, "The ONNX file to check")->required();
    command_.add_option("--target", target_,
                        "Also list what this runtime would refuse or get wrong");
  }

  Outcome perform(Host& host, bool json) override {
    const CheckReport report = check_model(file_, target_, [&] { host.interrupt(); });
    return {report.ok() ? 0 : static_cast<int>(Fault::Model),
            (json ? to_json(report) : to_text(report)) + "\n"};
  }

 private:
  std::string file_;
  std::optional<std::string> target_;
};

}  // namespace onnxport
