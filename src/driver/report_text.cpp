#include "driver/report.h"
#include "driver/targeting.h"
#include "half/report.h"
#include "support/phrases.h"

namespace onnxport {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t kMostLines = 8;

std::string size_text(size_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 1e9) return fmt::format("{:.2f} GB", size / 1e9);
  if (size >= 1e6) return fmt::format("{:.1f} MB", size / 1e6);
  return fmt::format("{:.1f} kB", size / 1e3);
}

template <typename File>
std::string summary(const File& file) {
  return fmt::format("{}, {}, {}", size_text(file.bytes), counted(file.nodes, "node"),
                     file.opset > 0 ? fmt::format("opset {}", file.opset) : "no standard opset");
}

std::string located(const std::string& text, const Location& where) {
  return where.line > 0 ? fmt::format("{}  ({})", shortened(text), where.brief()) : shortened(text);
}

Lines capped(const Lines& lines) {
  if (lines.size() <= kMostLines) return lines;
  return part(lines, 0, kMostLines - 1) +
         Lines{fmt::format("and {} more", lines.size() - kMostLines + 1)};
}

std::string port_line(const Port& port) { return shortened(port.name + ": " + port.type.str()); }

std::string requirement_line(const Requirement& requirement) {
  const std::string when = requirement.when.is_true() ? "" : " if " + requirement.when.str();
  return located(requirement.cond.str() + when, requirement.where);
}

/// A line that each layer runs has a condition for each layer, so its source says more than they
/// do.
Lines source_lines(const std::vector<Location>& places) {
  Lines lines;
  for (const Location& where : places)
    if (const std::string line = located(where.text, where); !contains(lines, line))
      lines.push_back(line);
  return capped(lines);
}

Lines range_lines(const Ranges& ranges) {
  if (ranges.empty()) return {};
  return {join(mapped(ranges, [](const auto& entry) {
    const auto& [name, range] = entry;
    return range.high == Range::kUnbounded ? fmt::format("{} >= {}", name, range.low)
                                           : name + " in " + range.str();
  }))};
}

std::string trial_line(const Trial& trial) {
  std::string line = trial.sizes.sizes().empty()
                         ? trial.purpose
                         : fmt::format("{}  ({})", trial.sizes.str(), trial.purpose);
  if (trial.needed_noise) line += ", within the model's own rounding noise";
  return trial.skipped.empty() ? line : shortened(line + ": " + trial.skipped);
}

Lines trial_lines(const Verification& verification, bool skipped) {
  Lines lines;
  for (const Trial& trial : verification.trials)
    if (trial.skipped.empty() != skipped) lines.push_back(trial_line(trial));
  return capped(lines);
}

Lines target_lines(const Report& report) {
  const TargetReport& fit = *report.fit;
  Lines lines = {report.target +
                 (fit.ran_on_target ? "" : ": checked against the profile, and not run there")};
  if (!fit.rebuilt.empty())
    lines.push_back(shortened("rebuilt from other operators: " +
                              join(mapped(fit.rebuilt, [](const auto& entry) {
                                return fmt::format("{} {}", entry.second, entry.first);
                              }))));
  return lines;
}

}  // namespace

std::string to_text(const Report& report) {
  const std::string beside = report.data_path ? " and " + report.data_path->string() : "";
  std::string out = printable(fmt::format("{} {}{}: {}", report.written ? "Wrote" : "Verified",
                                          report.path.string(), beside, summary(report)));
  const auto section = [&](std::string_view label, const Lines& lines) {
    for (size_t i = 0; i < lines.size(); ++i)
      out += fmt::format("\n  {:<10}{}", i == 0 ? label : "", printable(lines[i]));
  };
  if (const auto& source = report.source)
    section(report.written ? "from" : "against", {source->path.string() + ": " + summary(*source)});
  section("inputs", capped(mapped(report.inputs, port_line)));
  section("outputs", capped(mapped(report.outputs, port_line)));
  section("sizes", range_lines(report.ranges));
  section("requires", capped(mapped(report.requirements, requirement_line)));
  if (!report.guarded.empty()) section("checks", {join(mapped(report.guarded, &Expr::str))});
  section("asserts", source_lines(report.value_checks));
  section("branches", source_lines(mapped(report.branches, &Branch::where)));
  section("loops", source_lines(mapped(report.loops, &Repetition::where)));
  if (report.fit) section("target", target_lines(report));
  if (report.fit && !report.fit->build.empty()) section("build", {report.fit->build});
  if (report.half) section("fp16", mapped(lines_of(*report.half), shortened));
  section("notes", report.notes);
  if (const auto& done = report.verification) {
    section("verified", Lines{fmt::format("on {}, largest error {:.1e}", done->runtime,
                                          done->largest_error())} +
                            trial_lines(*done, false));
    if (done->seeded) section("random", {"random operators ran with the same seeds in both files"});
    section("skipped", trial_lines(*done, true));
    if (!done->never_finite.empty())
      section("warning", {shortened("only NaN or infinity was there to compare in " +
                                    join(done->never_finite))});
  } else {
    section("verified", {"no: the file was not run"});
    if (!report.unverified.empty()) section("", {shortened(report.unverified)});
  }
  return out;
}

}  // namespace onnxport
