#include "driver/target_check.h"

#include <nlohmann/json.hpp>

#include "driver/inputs.h"
#include "driver/simplifier.h"
#include "onnx/reader.h"
#include "support/faults.h"
#include "support/progress.h"
#include "targets/catalog.h"
#include "targets/fit.h"
#include "targets/objections.h"

namespace onnxport {
namespace {

/// What `convert` cannot mend, found by doing its rewrites.
class Leftovers {
 public:
  Leftovers(const std::filesystem::path& path, const targets::Profile& profile,
            const Interrupt& interrupt) {
    const Loaded loaded = read_model(path, interrupt);
    Model& model = *loaded.model;
    freeze_weight_inputs(model);
    Facts facts = facts_of_inputs(model.graph);
    Simplifier simplifier(model, facts, {.interrupt = interrupt});
    try {
      targets::fit(model, facts, profile, {.simplify = std::ref(simplifier)});
    } catch (const targets::Misfit& misfit) {
      for (const opset::Failure& failure : misfit.failures) {
        ids_.insert(failure.node->id);
        for (const Value* result : failure.node->outputs) results_.insert(result->name);
      }
      advice = misfit.diagnostic.help;
      is_stuck = true;
    } catch (const Error& error) {
      advice = error.diagnostic.help;
      is_stuck = all_ = true;
    }
    const targets::ProfileLimits limits(profile, model.opsets[""]);
    if (!is_stuck)
      for_each_node(model.graph, [&](const Node& node) {
        if (limits.lacking_type(node)) ids_.insert(node.id);
      });
  }

  /// `node` is from another reading of the same file, and null for the whole file.
  bool has(const Node* node) const {
    if (all_ || node == nullptr) return all_;
    return ids_.contains(node->id) || std::ranges::any_of(node->outputs, [&](const Value* y) {
             return !y->name.empty() && results_.contains(y->name);
           });
  }

  bool is_stuck = false;
  std::string advice;

 private:
  std::set<size_t> ids_;
  std::set<std::string> results_;
  bool all_ = false;
};

Problem problem_from(const targets::Objection& objection, const targets::Profile& profile,
                     const Leftovers& left) {
  const Node* node = objection.node;
  const std::string subject = node != nullptr ? node->label() : "the file";
  Error error = objection.is_silent ? Error("wrong-on-target", "{} would silently get {} wrong: {}",
                                            profile.name, subject, objection.reason)
                                    : Error("refused-by-target", "{} would refuse {}: {}",
                                            profile.name, subject, objection.reason);
  if (!objection.source.empty()) error.note("source: " + objection.source);
  const bool is_mendable = !left.has(node);
  error.help(is_mendable
                 ? "`convert` with this target mends it"
                 : "`convert` cannot mend it" + (left.advice.empty() ? "" : "; " + left.advice));
  Problem problem{
      .diagnostic = error.diagnostic, .is_silent = objection.is_silent, .is_mendable = is_mendable};
  if (node != nullptr) {
    problem.node =
        node->name.empty() && !node->outputs.empty() ? node->outputs[0]->name : node->name;
    problem.op = node->op;
  }
  return problem;
}

void add_objections(const targets::Profile& profile, const Interrupt& interrupt,
                    CheckReport& report) {
  const Loaded loaded = read_model(report.path, interrupt);
  const targets::Audit audit(*loaded.model);
  const targets::Objections found = audit.objections(profile);
  if (found.empty()) return;
  const Leftovers left(report.path, profile, interrupt);
  for (const targets::Objection& each : found)
    report.problems.push_back(problem_from(each, profile, left));
  report.notes.push_back(left.is_stuck ? "`convert` cannot make the file fit " + profile.name
                                       : "`convert` makes the file fit " + profile.name);
}

}  // namespace

CheckReport check_model(const std::filesystem::path& path, const std::optional<std::string>& target,
                        const Interrupt& interrupt) {
  const Progress progress("Checking");
  const targets::Target profile = target ? targets::find_target(*target) : nullptr;
  CheckReport report = check_model(path, interrupt);
  if (profile == nullptr) return report;
  report.target = profile->name;
  try {
    with_faults_as_errors([&] { add_objections(*profile, interrupt, report); });
  } catch (const Error&) {
    if (report.ok()) throw;
    report.notes.push_back("the file is too broken to be held against " + profile->name);
  }
  return report;
}

std::string targets_as_text() {
  std::string text;
  for (const targets::Target& each : targets::shipped_targets())
    text += fmt::format("{:<19}opsets {:>2} to {}  {}\n", each->name, each->first_opset,
                        each->last_opset, each->title);
  return text;
}

std::string targets_as_json() {
  using Json = nlohmann::ordered_json;
  const auto entry = [](const targets::Target& each) {
    return Json{{"name", each->name},
                {"title", each->title},
                {"runtime", each->runtime.empty() ? Json() : Json(each->runtime)},
                {"opsets", {each->first_opset, each->last_opset}},
                {"fixed_sizes", each->fixed_sizes}};
  };
  return Json{{"ok", true}, {"targets", mapped(targets::shipped_targets(), entry)}}.dump(2) + "\n";
}

}  // namespace onnxport
