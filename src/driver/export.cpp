#include "driver/export.h"

#include <strings.h>

#include "aten/complex.h"
#include "onnx/writable.h"
#include "opset/kernels.h"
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
                .loops = capture.loops,
                .value_checks = capture.value_checks,
                .notes = capture.notes};
  report.opset = capture.model->opsets.at("");
  describe_files(written, staging, path, report);
  for_each_node(graph, [&](const Node&) { ++report.nodes; });
  return report;
}

/// Gives lines for the report.
std::vector<std::string> fit_target(Model& model, Facts& facts, const ExportOptions& options) {
  const bool moves = options.opset.value_or(kOpset) != kOpset;
  if (moves) opset::lower(model, facts, static_cast<int>(*options.opset));
  const opset::Retyped retyped = opset::fit_kernels(model, facts, opset::onnxruntime_kernels());
  if (moves || retyped.nodes + retyped.products > 0) {
    assign_names(model);
    make_writable(model);
  }
  if (moves) model.ir_version = lowest_ir_version(model);
  return retyped.notes;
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
  const std::vector<std::string> notes = fit_target(*capture.model, *capture.facts, options);
  const Written written =
      write_model(*capture.model, staging, interrupt, options.largest_single_file);
  Report report = describe(capture, signature, written, staging, options.destination);
  report.notes = report.notes + notes;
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
