#include "cli/file_options.h"
#include "driver/verify.h"
#include "native/host.h"
#include "native/onnxport.h"

namespace onnxport::api {
namespace {

/// Runs `work`, and gives its report or its error in the public types.
template <typename Work>
Report published(const Inputs& inputs, const Work& work) {
  try {
    NativeHost host;
    const FileOptions options{inputs.shapes, inputs.ranges, inputs.examples};
    const onnxport::Report report = work(options.read(host), host.runtime());
    return {report.nodes,    report.bytes,   report.opset, report.verification.has_value(),
            to_text(report), to_json(report)};
  } catch (const onnxport::Error& cause) {
    Error error(cause.diagnostic.render());
    error.code = cause.diagnostic.code;
    error.status = static_cast<int>(cause.diagnostic.fault);
    throw error;
  }
}

}  // namespace

Report convert(const std::filesystem::path& source, const std::filesystem::path& destination,
               const ConvertOptions& options) {
  return published(options.inputs, [&](const TrialOptions& trials, Runtime* runtime) {
    onnxport::ConvertOptions how;
    how.source = source;
    how.destination = destination;
    how.shapes = trials.shapes;
    how.ranges = trials.ranges;
    how.examples = trials.examples;
    how.opset = options.opset;
    how.verify = options.verify;
    how.precision = options.precision;
    how.half_ports = options.half_ports;
    how.keep_weight_inputs = options.keep_weight_inputs;
    return convert_model(how, runtime, [] {});
  });
}

Report verify(const std::filesystem::path& reference, const std::filesystem::path& file,
              const Inputs& inputs) {
  return published(inputs, [&](const TrialOptions& trials, Runtime* runtime) {
    return verify_model(reference, file, trials, required(runtime), [] {});
  });
}

Outcome run(const std::vector<std::string>& arguments, std::function<bool()> should_stop) {
  NativeHost host(std::move(should_stop));
  const auto [status, out, err] = run_command(arguments, host);
  return {status, out, err};
}

}  // namespace onnxport::api
