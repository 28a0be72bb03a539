// `inspect` from end to end.
#pragma once

#include "driver/report.h"
#include "inspect/changes.h"
#include "verify/files.h"

namespace onnxport {

struct InspectOptions {
  GivenSizes sizes;
  /// Where to write the page, if anywhere.
  std::optional<std::filesystem::path> page;
  /// What two files run on, for the error along the graph.
  TrialOptions trials;
};

Inspection inspect_file(const std::filesystem::path& path, const InspectOptions& options,
                        const Interrupt& interrupt);

/// The page is that of `after`. For it, both files are run, unless `runtime` is null.
Changes inspect_files(const std::filesystem::path& before, const std::filesystem::path& after,
                      const InspectOptions& options, Runtime* runtime, const Interrupt& interrupt);

/// `verify_model`, which writes the page also if the files differ.
Report verify_with_page(const std::filesystem::path& reference, const std::filesystem::path& file,
                        const TrialOptions& trials, const std::filesystem::path& page,
                        Runtime& runtime, const Interrupt& interrupt);

}  // namespace onnxport
