#include "driver/export.h"

#include "driver/axes.h"
#include "driver/halving.h"
#include "driver/simplifier.h"
#include "driver/targeting.h"
#include "onnx/writable.h"
#include "passes/passes.h"
#include "support/progress.h"
#include "targets/properties.h"
#include "verify/captured.h"

namespace onnxport {
namespace {

Port port_of(const Value* value) { return {value->name, value->type}; }

Report describe(const Capture& capture, const Signature& signature, const Written& written,
                const Staging& staging, const std::filesystem::path& path) {
  const Graph& graph = capture.model->graph;
  Report report{.inputs = mapped(graph.inputs, port_of),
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

bool has_only_fixed_sizes(const Graph& graph) {
  bool fixed = std::ranges::all_of(graph.inputs, targets::is_fixed, &Value::type);
  for_each_node(graph, [&](const Node& node) {
    fixed &= std::ranges::all_of(node.outputs, targets::is_fixed, &Value::type);
  });
  return fixed;
}

targets::Fitted fit_target(Model& model, Facts& facts, const targets::Profile& profile,
                           std::optional<int64_t> opset, Simplifier& simplifier) {
  targets::Fitting how{.opset =
                           opset.value_or(std::clamp(profile.opset.value_or(kOpset),
                                                     profile.first_opset, profile.last_opset))};
  // With open sizes, simplifying would take the guard's conditions for granted.
  if (profile.is_particular() && has_only_fixed_sizes(model.graph)) {
    how.simplify = std::ref(simplifier);
    model.graph.ports =
        mapped(model.graph.outputs, [](const Value* y) { return OutputPort{y->name}; });
  }
  targets::Fitted fitted = targets::fit(model, facts, profile, how);
  if (fitted.changed) {
    assign_names(model);
    make_writable(model);
  }
  return fitted;
}

}  // namespace

Report export_model(Exportable& model, Runtime& runtime, const ExportOptions& options,
                    const Interrupt& interrupt) {
  return export_with_axes(model, runtime, options, {}, interrupt);
}

Report export_with_axes(Exportable& model, Runtime& runtime, const ExportOptions& options,
                        const AxisRequests& axes, const Interrupt& interrupt) {
  const Progress progress("Exporting");
  Targeting target(options);
  const bool is_half = wants_half(options);
  Staging staging(options.destination);

  const Captured captured = capture_model(model, options, axes, interrupt);
  const Signature& signature = captured.signature;
  const Capture& capture = captured.capture;
  interrupt();
  show_step("fitting the target");
  finish(*capture.model);
  Simplifier simplifier(*capture.model, *capture.facts, {.interrupt = interrupt});
  simplifier.fold_on(runtime, staging);
  const targets::Fitted fitted =
      fit_target(*capture.model, *capture.facts, target.profile(), options.opset, simplifier);
  show_step("writing the file");
  const Written written =
      write_model(*capture.model, staging, interrupt, options.largest_single_file);
  Report report = describe(capture, signature, written, staging, options.destination);
  show_step("verifying");
  try {
    if (options.verify)
      report.verification = target.verified(runtime, [&](Runtime& chosen) {
        return verify_export(staging.model(), capture, signature, captured.examples, model, chosen,
                             runtime, interrupt);
      });
  } catch (const Error& error) {
    if (error.diagnostic.code != kLacksCustomNode && error.diagnostic.code != kCannotRunSource)
      throw;
    report.unverified = join(std::vector{error.diagnostic.message} + error.diagnostic.notes, ": ");
  }
  if (is_half)
    Halving{options, target, &runtime, staging, interrupt}.apply(
        *capture.model, samples_for(capture, signature, captured.examples), signature.ranges,
        report);
  target.describe(fitted, signature.ranges, signature.example, report);
  interrupt();
  staging.commit();
  return report;
}

}  // namespace onnxport
