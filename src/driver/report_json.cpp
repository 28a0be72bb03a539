#include "check/check.h"
#include "driver/report.h"
#include "driver/targeting.h"
#include "half/report.h"
#include "inspect/json_parts.h"

namespace onnxport {
namespace {

using Json = nlohmann::ordered_json;

Json location_json(const Location& where) {
  if (where.line == 0 && where.module.empty()) return nullptr;
  return {
      {"path", where.path}, {"line", where.line}, {"module", where.module}, {"text", where.text}};
}

Json own_port_json(const Port& port) { return port_json(port.name, port.type); }

Json source_json(const SourceFile& source) {
  return {{"path", source.path.string()},
          {"bytes", source.bytes},
          {"nodes", source.nodes},
          {"opset", source.opset}};
}

Json ranges_json(const Ranges& ranges) {
  Json json = Json::object();
  for (const auto& [name, range] : ranges)
    json[name] = {range.low, range.high == Range::kUnbounded ? Json() : Json(range.high)};
  return json;
}

Json condition_json(Cond cond, Cond when, const Location& where) {
  return {{"condition", cond.str()},
          {"when", when.is_true() ? Json() : Json(when.str())},
          {"location", location_json(where)}};
}

Json trial_json(const Trial& trial) {
  return {{"purpose", trial.purpose},
          {"sizes", trial.sizes.sizes()},
          {"error", trial.skipped.empty() ? Json(trial.error) : Json()},
          {"needed_noise", trial.needed_noise},
          {"skipped", or_null(trial.skipped)}};
}

Json verification_json(const Verification& verification) {
  return {{"runtime", verification.runtime},
          {"largest_error", verification.largest_error()},
          {"never_finite", verification.never_finite},
          {"seeded", verification.seeded},
          {"trials", mapped(verification.trials, trial_json)}};
}

Json diagnostic_json(const Diagnostic& diagnostic) {
  return {{"code", diagnostic.code},
          {"message", diagnostic.message},
          {"location", location_json(diagnostic.where)},
          {"notes", diagnostic.notes},
          {"help", or_null(diagnostic.help)}};
}

Json problem_json(const Problem& problem) {
  Json json = diagnostic_json(problem.diagnostic);
  json["node"] = or_null(problem.node);
  json["op"] = or_null(problem.op);
  json["warning"] = problem.is_warning;
  json["fails_at"] = nullptr;
  for (const auto& [name, shape] : problem.fails_at) json["fails_at"][name] = shape;
  json["silent"] = problem.is_silent;
  json["mendable"] = problem.is_mendable ? Json(*problem.is_mendable) : Json();
  return json;
}

Json kept_json(const Kept& kept) {
  const auto node_json = [](const KeptNode& node) {
    return Json{{"name", node.name}, {"op", node.op}, {"location", location_json(node.where)}};
  };
  return {{"reason", kept.reason}, {"text", kept.text}, {"nodes", mapped(kept.nodes, node_json)}};
}

Json half_json(const HalfReport& half) {
  return {{"nodes", half.nodes},
          {"half_nodes", half.half_nodes},
          {"products", half.products},
          {"half_products", half.half_products},
          {"weights", half.weights},
          {"half_weights", half.half_weights},
          {"casts", half.casts},
          {"samples", half.samples},
          {"made_up", half.made_up},
          {"tolerance", half.tolerance},
          {"error", half.error ? Json(*half.error) : Json()},
          {"full_error", half.full_error ? Json(*half.full_error) : Json()},
          {"kept", mapped(half.kept, kept_json)}};
}

Json fit_json(const TargetReport& fit) {
  return {{"ran_on_target", fit.ran_on_target},
          {"rebuilt", fit.rebuilt},
          {"build", or_null(fit.build)}};
}

}  // namespace

std::string to_json(const Report& report) {
  const auto requirement_json = [](const Requirement& requirement) {
    return condition_json(requirement.cond, requirement.when, requirement.where);
  };
  const auto branch_json = [](const Branch& branch) {
    return condition_json(branch.cond, all_of(branch.reached_when), branch.where);
  };
  const auto loop_json = [](const Repetition& loop) {
    return Json{{"passes", is_anonymous(loop.passes) ? Json() : axis_json(loop.passes)},
                {"location", location_json(loop.where)}};
  };
  return dumped(
      {{"ok", true},
       {"path", report.path.string()},
       {"data_path", or_null(report.data_path.value_or("").string())},
       {"bytes", report.bytes},
       {"nodes", report.nodes},
       {"opset", report.opset},
       {"target", report.target},
       {"fit", report.fit ? fit_json(*report.fit) : Json()},
       {"precision", report.half ? half_json(*report.half) : Json()},
       {"inputs", mapped(report.inputs, own_port_json)},
       {"outputs", mapped(report.outputs, own_port_json)},
       {"ranges", ranges_json(report.ranges)},
       {"requirements", mapped(report.requirements, requirement_json)},
       {"guarded", mapped(report.guarded, &Expr::str)},
       {"branches", mapped(report.branches, branch_json)},
       {"loops", mapped(report.loops, loop_json)},
       {"value_checks", mapped(report.value_checks, location_json)},
       {"notes", report.notes},
       {"source", report.source ? source_json(*report.source) : Json()},
       {"unverified", or_null(report.unverified)},
       {"verification", report.verification ? verification_json(*report.verification) : Json()}});
}

std::string to_json(const CheckReport& report) {
  return dumped({{"ok", report.ok()},
                 {"path", report.path.string()},
                 {"nodes", report.nodes},
                 {"target", or_null(report.target)},
                 {"diagnostics", mapped(report.problems, problem_json)},
                 {"notes", report.notes}});
}

std::string to_json(const std::vector<Diagnostic>& diagnostics) {
  return dumped({{"ok", false}, {"diagnostics", mapped(diagnostics, diagnostic_json)}});
}

}  // namespace onnxport
