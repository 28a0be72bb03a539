// `verify` from end to end.
#pragma once

#include "driver/report.h"
#include "verify/files.h"

namespace onnxport {

/// Throws a usage error if there is none.
Runtime& required(Runtime* runtime);

/// Throws Error if `file` does not compute what `reference` does.
Report verify_model(const std::filesystem::path& reference, const std::filesystem::path& file,
                    const TrialOptions& options, Runtime& runtime, const Interrupt& interrupt);
Report verify_model(Source& reference, const std::filesystem::path& file,
                    const TrialOptions& options, Runtime& runtime, const Interrupt& interrupt);

}  // namespace onnxport
