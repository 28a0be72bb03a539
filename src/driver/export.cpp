#include "driver/export.h"

#include <strings.h>

#include "aten/complex.h"
#include "onnx/writable.h"
#include "opset/opset.h"
#include "passes/passes.h"

namespace onnxport {
namespace {

Port port_of(const Value* value) { return {value->name, value->type}; }

std::vector<Example> fit_examples(const std::vector<std::vector<NamedTensor>>& given,
                                  const Signature& signature) {
  std::vector<Example> examples;
  for (const auto& inputs : given) {
    try {
      examples.push_back(
          {mapped(mapped(inputs, &NamedTensor::tensor), as_stored), sizes_of(signature, inputs)});
    } catch (Error& error) {
      throw error.note(fmt::format("in examples[{}]", examples.size() - 1));
    }
  }
  return examples;
}

Report describe(const Capture& capture, const Signature& signature, const Written& written,
                const Staging& staging, const std::filesystem::path& path) {
  const Graph& graph = capture.model->graph;
  Report report{.target = kDefaultTarget,
                .inputs = mapped(graph.inputs, port_of),
                .outputs = mapped(graph.outputs, port_of),
                .ranges = signature.ranges,
                .requirements = capture.requirements,
                .guarded = capture.guarded,
                .branches = capture.branches,
                .notes = capture.notes};
  report.opset = capture.model->opsets.at("");
  describe_files(written, staging, path, report);
  for_each_node(graph, [&](const Node&) { ++report.nodes; });
  return report;
}

}  // namespace

void check_target(const ExportOptions& options) {
  if (strcasecmp(options.target.c_str(), kDefaultTarget) != 0)
    throw Error("unknown-target", "there is no target `{}`", options.target)
        .help(fmt::format("the only target is `{}`", kDefaultTarget))
        .usage();
  if (options.opset) opset::check_version(*options.opset);
}

Report export_model(Exportable& model, Runtime& runtime, const ExportOptions& options,
                    const Interrupt& interrupt) {
  check_target(options);
  const auto given = model.examples();
  const Signature signature =
      make_signature(given[0], model.parameters(), options.shapes, options.ranges);
  const std::vector<Example> examples = fit_examples(given, signature);
  Staging staging(options.destination);

  const Capture capture = model.capture(signature);
  interrupt();
  finish(*capture.model);
  if (options.opset.value_or(kOpset) != kOpset) {
    opset::lower(*capture.model, *capture.facts, static_cast<int>(*options.opset));
    assign_names(*capture.model);
    make_writable(*capture.model);
    capture.model->ir_version = lowest_ir_version(*capture.model);
  }
  const Written written =
      write_model(*capture.model, staging, interrupt, options.largest_single_file);
  Report report = describe(capture, signature, written, staging, options.destination);
  try {
    if (options.verify)
      report.verification = verify(staging.model(), capture, signature, examples, model, runtime);
  } catch (const Error& error) {
    if (error.diagnostic.code != kLacksCustomNode) throw;
    report.unverified = join(std::vector{error.diagnostic.message} + error.diagnostic.notes, ": ");
  }
  interrupt();
  staging.commit();
  return report;
}

}  // namespace onnxport
