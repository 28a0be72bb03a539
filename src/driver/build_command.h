// The command that turns a file into a target's own format.
#pragma once

#include "driver/report.h"

namespace onnxport {

/// Fills in a profile's `build` for the file that `report` describes, and adds notes to it.
/// `usual` has the sizes to tune for; one that it lacks is taken from the middle of its range.
std::string build_command(const std::string& form, const Ranges& ranges, const Point& usual,
                          Report& report);

}  // namespace onnxport
