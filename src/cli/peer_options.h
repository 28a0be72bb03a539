// Puts the peers' flags on a command.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/peer_flags.h"

namespace onnxport {

class PeerOptions {
 public:
  /// After the command's own positional arguments.
  void add_to(CLI::App& command) {
    using enum PeerFlag::Takes;
    for (const PeerFlag& flag : peer_flags()) {
      CLI::Option* option = flag.takes == Nothing
                                ? command.add_flag(flag.names)->disable_flag_override()
                                : command.add_option(flag.names)->option_text(flag.form);
      if (flag.takes == AtMostOne) option->expected(0, 1);
      if (flag.takes == Some || flag.takes == Any)
        option->expected(flag.takes == Some ? 1 : 0, -1)->allow_extra_args();
      // An option with no group is left out of the help.
      option->description(flag.help)->group(flag.apply ? "Flags of onnxsim and OnnxSlim" : "");
      options_.emplace_back(&flag, option);
    }
  }

  /// Returns the shapes to verify at.
  PeerFlag::Words apply(ConvertOptions& options, FileOptions& files) const {
    PeerFlag::Request request{options, files};
    for (const auto& [flag, option] : options_) {
      if (option->count() == 0) continue;
      if (flag->apply == nullptr)
        throw Error("unsupported-option", "onnxport cannot honour `{}`: {}",
                    CLI::detail::find_and_replace(flag->names, ",", "` or `"), flag->help)
            .usage();
      PeerFlag::Words words = option->results();
      // A flag that is given without values has one word all the same.
      if (flag->takes == PeerFlag::Takes::Nothing) words.clear();
      if (option->get_expected_min() == 0) std::erase(words, "");
      flag->apply(words, request);
    }
    return request.test_shapes;
  }

 private:
  std::vector<std::pair<const PeerFlag*, const CLI::Option*>> options_;
};

}  // namespace onnxport
