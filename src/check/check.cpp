#include "check/check.h"

#include <set>

#include "check/checks.h"
#include "check/open_sizes.h"
#include "ops/schema.h"
#include "support/faults.h"

namespace onnxport {
namespace {

/// Inferring shapes changes the form of nodes, and problems speak of the file's.
class Outlines {
 public:
  void add(const Node& node) {
    nodes_[node.id] = {.op = node.op,
                       .inputs = node.inputs,
                       .outputs = node.outputs,
                       .name = node.name,
                       .id = node.id,
                       .opset = node.opset,
                       .domain = node.domain};
  }
  const std::map<size_t, Node>& by_id() const { return nodes_; }

  Problem problem_from(const Finding& finding) const {
    if (finding.node == nullptr) return {finding.diagnostic};
    const auto found = nodes_.find(finding.node->id);
    const Node& node = found != nodes_.end() ? found->second : *finding.node;
    const bool by_result = node.name.empty() && !node.outputs.empty();
    return {finding.diagnostic, by_result ? node.outputs[0]->name : node.name, node.op};
  }

 private:
  std::map<size_t, Node> nodes_;
};

std::vector<std::string> unchecked_in(const Model& model, const Outlines& outlines) {
  std::set<std::string> ops;
  for (const auto& [id, node] : outlines.by_id())
    if (newest_opset(node.domain) == 0) ops.insert(node.op);
  for (const Function& function : model.functions) ops.erase(function.op);
  std::vector<std::string> notes;
  if (!ops.empty())
    notes.push_back("ONNX does not define these operators, so they were not checked: " +
                    join({ops.begin(), ops.end()}));
  return notes;
}

/// What is inferred from inputs of the wrong type says nothing about a declaration.
void drop_consequences(Findings& found) {
  std::set<size_t> mistyped;
  for (const Finding& finding : found)
    if (finding.diagnostic.code == "wrong-type") mistyped.insert(finding.node->id);
  std::erase_if(found, [&](const Finding& finding) {
    return finding.diagnostic.code == "wrong-declaration" && finding.node != nullptr &&
           mistyped.contains(finding.node->id);
  });
}

void add_frozen_sizes(Model& model, const Outlines& outlines, const Interrupt& interrupt,
                      CheckReport& report) {
  try {
    for (const auto& [finding, is_warning, fails_at] : check::check_open_sizes(model, interrupt)) {
      Problem& problem = report.problems.emplace_back(outlines.problem_from(finding));
      problem.is_warning = is_warning;
      problem.fails_at = fails_at;
    }
  } catch (const Error& error) {  // as when a formula outgrows 64 bits
    report.notes.push_back(fmt::format("the open sizes could not be followed: {}", error.what()));
  }
}

CheckReport check_file(const std::filesystem::path& path, const Interrupt& interrupt) {
  Findings found;
  const Loaded loaded = read_model(path, interrupt, &found);
  Model& model = *loaded.model;
  check::check_declarations(model, found);
  Outlines outlines;
  const auto check_forms = [&](const Graph& graph, bool in_function) {
    for_each_node(graph, [&](const Node& node) {
      outlines.add(node);
      check::check_form(node, model, in_function, found);
    });
  };
  check_forms(model.graph, false);
  for (const Function& function : model.functions) check_forms(function.graph, true);
  CheckReport report{.path = path, .nodes = loaded.nodes, .notes = unchecked_in(model, outlines)};
  check::check_shapes(model, interrupt, found);
  for (const auto& [id, node] : outlines.by_id()) check::check_types(node, found);

  drop_consequences(found);
  std::ranges::stable_sort(found, {}, [](const Finding& finding) {
    return finding.node != nullptr ? finding.node->id + 1 : 0;
  });
  report.problems = mapped(found, [&](const Finding& each) { return outlines.problem_from(each); });
  add_frozen_sizes(model, outlines, interrupt, report);
  return report;
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count == 0 ? "no" : std::to_string(count), noun,
                     count == 1 ? "" : "s");
}

/// A target objects to each layer of a model for the same reason, which is said once.
std::vector<Problem> grouped(const std::vector<Problem>& problems) {
  constexpr int64_t kMostNamed = 5;
  std::vector<Problem> groups;
  std::map<std::string, size_t> places;
  std::map<size_t, std::vector<std::string>> others;
  for (const Problem& problem : problems) {
    const Diagnostic& said = problem.diagnostic;
    if (problem.is_mendable && !problem.op.empty()) {
      const std::string kind =
          problem.op + said.message.substr(said.message.rfind(": ")) + said.help;
      if (const auto [entry, is_new] = places.emplace(kind, groups.size()); !is_new) {
        others[entry->second].push_back("`" + problem.node + "`");
        continue;
      }
    }
    groups.push_back(problem);
  }
  for (const auto& [place, names] : others)
    groups[place].diagnostic.notes.push_back(fmt::format(
        "the same goes for {} more: {}{}", names.size(), join(part(names, 0, kMostNamed)),
        std::ssize(names) > kMostNamed ? ", ..." : ""));
  return groups;
}

}  // namespace

CheckReport check_model(const std::filesystem::path& path, const Interrupt& interrupt) {
  return with_faults_as_errors([&] { return check_file(path, interrupt); });
}

std::string to_text(const Problem& problem) {
  const std::string text = problem.diagnostic.render();
  return problem.is_warning ? "warning" + text.substr(text.find('[')) : text;
}

std::string to_text(const CheckReport& report) {
  std::string out;
  for (const Problem& problem : grouped(report.problems)) out += to_text(problem) + "\n";
  const size_t warnings = std::ranges::count_if(report.problems, &Problem::is_warning);
  out += printable(fmt::format("Checked {}{}: {}{} in {}", report.path.string(),
                               report.target.empty() ? "" : " for " + report.target,
                               counted(report.problems.size() - warnings, "problem"),
                               warnings > 0 ? " and " + counted(warnings, "warning") : "",
                               counted(report.nodes, "node")));
  for (const std::string& note : report.notes) out += "\n  note: " + printable(note);
  return out;
}

}  // namespace onnxport
