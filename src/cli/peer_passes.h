// The passes of onnxsim and OnnxSlim, as the rules of ours that do their work.
#pragma once

#include <string_view>
#include <vector>

namespace onnxport {

/// Throws a usage error for a pass that is unknown, or whose work cannot be left out.
std::vector<std::string_view> rules_of_pass(std::string_view pass);
/// What onnxsim calls optimization: every rule but those that fold constants.
std::vector<std::string_view> optimizing_rules();

}  // namespace onnxport
