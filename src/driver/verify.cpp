#include "driver/verify.h"

#include "onnx/reader.h"
#include "support/faults.h"
#include "support/progress.h"

namespace onnxport {
namespace {

Report report_on(const std::filesystem::path& file, const Interrupt& interrupt) {
  const Loaded loaded = read_model(file, interrupt);
  Report report{.path = file, .bytes = loaded.bytes, .written = false};
  describe_model(*loaded.model, report);
  report.nodes = loaded.nodes;
  return report;
}

}  // namespace

Runtime& required(Runtime* runtime) {
  if (runtime == nullptr)
    throw Error("no-runtime", "verifying needs ONNX Runtime, which this build lacks").usage();
  return *runtime;
}

Report verify_model(const std::filesystem::path& reference, const std::filesystem::path& file,
                    const TrialOptions& options, Runtime& runtime, const Interrupt& interrupt) {
  const Progress progress("Verifying");
  return with_faults_as_errors([&] {
    const Report source = report_on(reference, interrupt);
    Report report = report_on(file, interrupt);
    report.source = {source.path, source.bytes, source.nodes, source.opset};
    report.verification = verify_file(reference, file, options, runtime, interrupt);
    return report;
  });
}

Report verify_model(Source& reference, const std::filesystem::path& file,
                    const TrialOptions& options, Runtime& runtime, const Interrupt& interrupt) {
  const Progress progress("Verifying");
  return with_faults_as_errors([&] {
    Report report = report_on(file, interrupt);
    report.verification = verify_file(reference, file, options, runtime, interrupt);
    return report;
  });
}

}  // namespace onnxport
