#include "driver/convert.h"

#include "driver/editing.h"
#include "driver/halving.h"
#include "driver/inputs.h"
#include "driver/lineage.h"
#include "driver/saved.h"
#include "driver/simplifier.h"
#include "driver/targeting.h"
#include "onnx/reader.h"
#include "onnx/writable.h"
#include "ops/schema.h"
#include "opset/calls.h"
#include "opset/opset.h"
#include "support/faults.h"
#include "support/progress.h"

namespace onnxport {
namespace fs = std::filesystem;
namespace {

/// Converting a file onto itself is fine, but another output must leave the source whole.
void check_spares_source(const Loaded& source, const fs::path& source_path, const Staging& staging,
                         bool has_data_file) {
  const fs::path model = fs::weakly_canonical(source_path);
  if (model == staging.destination()) return;
  const fs::path data = fs::path(staging.destination()) += ".data";
  for (const fs::path& path : source.data_paths + std::vector{model})
    if (path == staging.destination() || (has_data_file && path == data))
      throw Error("cannot-write", "the output would replace `{}`, which is part of the source",
                  path.string())
          .help("choose another name for the output")
          .usage();
}

class Conversion {
 public:
  Conversion(const ConvertOptions& options, Runtime* runtime, const Interrupt& interrupt)
      : options_(options),
        runtime_(runtime),
        interrupt_(interrupt),
        target_(options),
        source_(read_model(options.source, interrupt)),
        model_(*source_.model),
        staging_(options.destination) {}

  bool changed_rounding() const { return changed_rounding_; }

  Report run_exactly() {
    exact_ = true;
    report_.notes.emplace_back(
        "no operators were fused, because the results differed when they were");
    return run();
  }

  Report run() {
    if (!options_.verify && !is_half_ && !options_.examples.empty())
      throw Error("usage", "examples are for verification, which is turned off").usage();
    report_.source = {options_.source, source_.bytes, source_.nodes, standard_opset()};
    report_.notes = report_.notes + editing_.apply(source_);
    show_step("simplifying");
    const Lineage lineage(model_);
    rewrite();
    lineage.pass_on(model_);
    show_step("writing the file");
    make_writable(model_);
    const Written written = write_model(model_, staging_, interrupt_, options_.largest_single_file);
    check_spares_source(source_, options_.source, staging_, written.has_data_file);
    describe_files(written, staging_, options_.destination, report_);
    describe_model(model_, report_);
    if (options_.verify) verify();
    if (options_.must_verify && !report_.verification)
      throw Error("cannot-verify", "a check was asked for, but nothing could be run")
          .note(options_.verify ? report_.unverified : "`--no-verify` was given too")
          .usage();
    if (is_half_) halve();
    if (const fs::path data = fs::path(staging_.destination()) += ".data";
        report_.data_path && fs::exists(data))
      report_.notes.push_back(
          fmt::format("`{}` was replaced, so copies of the older model that use it no longer work",
                      data.filename().string()));
    target_.describe(fitted_, options_.ranges, {}, report_);
    interrupt_();
    staging_.commit();
    return std::move(report_);
  }

 private:
  /// 0 if the model imports none.
  int standard_opset() const { return model_.opsets.contains("") ? model_.opsets.at("") : 0; }

  /// Why the nodes must stay as they are; empty if they need not.
  std::string reason_to_keep_nodes() const {
    if (source_.has_training_info) return "its training information refers to them";
    if (standard_opset() > newest_opset())
      return fmt::format("the newest opset that onnxport knows is {}", newest_opset());
    if (standard_opset() == 0 && !options_.opset) return "it imports no standard operators";
    return "";
  }

  void rewrite() {
    const int before = standard_opset();
    if (const std::string reason = reason_to_keep_nodes(); !reason.empty()) {
      if (is_half_)
        throw Error("unsupported-precision", "the model's nodes cannot be changed: {}", reason);
      if (options_.opset.value_or(before) != before || target_.profile().is_particular() ||
          (before > target_.profile().last_opset && target_.profile().last_opset < newest_opset()))
        throw Error("unsupported-opset", "the model's nodes cannot be changed: {}", reason);
      report_.notes.push_back("the model's nodes are unchanged: " + reason);
      return;
    }
    // Each call of a function has ranges of its own.
    if (is_half_ && !model_.functions.empty()) opset::inline_all_calls(model_);
    Facts facts = facts_of_inputs(model_.graph);
    SimplifyOptions how = options_.rewriting;
    how.exact = exact_;
    how.interrupt = interrupt_;
    Simplifier simplifier(model_, facts, how);
    if (runtime_ != nullptr) simplifier.fold_on(*runtime_, staging_);
    fitted_ = targets::fit(
        model_, facts, target_.profile(),
        {options_.opset, std::ref(simplifier), ranges_of_axes(model_.graph, options_.ranges)});
    changed_rounding_ |= simplifier.changed_rounding();
    if (const int after = standard_opset(); after != before && !options_.opset)
      report_.notes.push_back(fmt::format(
          "opset {} is {}", after,
          before < target_.profile().first_opset ? "the oldest that the target runs"
          : before > target_.profile().last_opset && after == target_.profile().last_opset
              ? "the newest that the target runs"
              : "the one that suits the target best"));
    if (fitted_.retyped > 0)
      report_.notes.push_back(fmt::format(
          "nodes computed in another type, because the target has no kernel for theirs: {}",
          fitted_.retyped));
  }

  Verification compare_with_source() {
    const auto compare = [&](Runtime& chosen) {
      return editing_.verify(staging_, *runtime_, chosen);
    };
    try {
      return target_.verified(*runtime_, compare);
    } catch (const Error& error) {
      if (error.diagnostic.code != "verification-failed" || !fitted_.rebuilt.contains("Resize"))
        throw;
    }
    editing_.place_samples_exactly();
    Verification done = target_.verified(*runtime_, compare);
    report_.notes.emplace_back(
        "ONNX Runtime's nearest Resize rounds away from some entries that samples lie on exactly; "
        "the file follows ONNX's definition there, and was compared with the source doing the "
        "same");
    return done;
  }

  void verify() {
    if (runtime_ == nullptr) {
      report_.unverified = "this build of onnxport has no ONNX Runtime";
      return;
    }
    show_step("verifying");
    try {
      report_.verification = compare_with_source();
    } catch (Error& error) {
      const Diagnostic& cause = error.diagnostic;
      if (cause.code == kCannotRunSource) {
        report_.unverified = join(std::vector{cause.message} + cause.notes, ": ");
        return;
      }
      error.note("nothing was written; `--no-verify` writes the file without running it");
      if (cause.fault == Fault::Model && cause.code != "target-fault")
        error.help("this is a fault in onnxport or in the runtime: please report it");
      throw;
    }
  }

  void halve() {
    const TrialOptions trials{options_.trial_shapes, options_.ranges, options_.examples};
    Halving{options_, target_, runtime_, staging_, interrupt_}.apply(
        model_, samples_for(model_.graph, trials), ranges_of_axes(model_.graph, options_.ranges),
        report_);
  }

  const ConvertOptions& options_;
  bool is_half_ = wants_half(options_);
  Runtime* runtime_;
  const Interrupt& interrupt_;
  Targeting target_;
  Loaded source_;
  Model& model_;
  Staging staging_;
  Editing editing_{options_, interrupt_};
  targets::Fitted fitted_;
  Report report_;
  bool exact_ = false;
  bool changed_rounding_ = false;
};

/// Some models magnify the last bit of a result, as a vocoder does with a phase.
Report convert_exactly_if_needed(const ConvertOptions& options, Runtime* runtime,
                                 const Interrupt& interrupt) {
  {
    Conversion fused(options, runtime, interrupt);
    try {
      return fused.run();
    } catch (const Error& error) {
      if (error.diagnostic.code != "verification-failed" || !fused.changed_rounding()) throw;
    }
  }
  return Conversion(options, runtime, interrupt).run_exactly();
}

}  // namespace

Report convert_model(const ConvertOptions& options, Runtime* runtime, const Interrupt& interrupt) {
  const Progress progress("Converting");
  return with_faults_as_errors([&] {
    if (auto report = convert_saved(options, runtime, interrupt)) return std::move(*report);
    return convert_exactly_if_needed(options, runtime, interrupt);
  });
}

}  // namespace onnxport
