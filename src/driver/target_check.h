// `check` for a target, and the list of targets.
#pragma once

#include "check/check.h"

namespace onnxport {

/// What `check_model` finds and, with a target, all that it would refuse or get wrong.
CheckReport check_model(const std::filesystem::path& path, const std::optional<std::string>& target,
                        const Interrupt& interrupt);

std::string targets_as_text();
std::string targets_as_json();

}  // namespace onnxport
