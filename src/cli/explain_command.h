// `onnxport explain`.
#pragma once

#include "cli/command.h"
#include "explain/explain.h"

namespace onnxport {

class ExplainCommand : public Command {
 public:
  explicit ExplainCommand(CLI::App& app)
      : Command(app, "explain", "Say what the code of an error or a warning means") {
    command_.add_option("code", code_, "The word in `error[...]`; if left out, all are listed");
  }

  Outcome perform(Host& /*host*/, bool json) override {
    if (!code_) return {.out = (json ? to_json(explanations()) : to_text(explanations())) + "\n"};
    const Explanation& found = explain(*code_);
    return {.out = (json ? to_json(std::vector{found}) : to_text(found)) + "\n"};
  }

 private:
  std::optional<std::string> code_;
};

}  // namespace onnxport
