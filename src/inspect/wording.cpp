#include "inspect/wording.h"

#include "support/phrases.h"

namespace onnxport {
namespace inspect {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t kMostLines = 12;
constexpr size_t kLongestFormula = 72;
constexpr size_t kWidth = 84;

std::string scaled(double number, std::string_view unit) {
  const char* prefix = "kMGTPE";
  if (number < 1000) return fmt::format("{:.0f}{}{}", number, unit.empty() ? "" : " ", unit);
  number /= 1000;
  while (number >= 999.95 && prefix[1] != '\0') number /= 1000, ++prefix;
  return fmt::format("{:.{}f} {}{}", number, number < 10 ? 2 : 1, *prefix, unit);
}

std::string quantity_text(const Quantity& quantity, std::string_view unit, std::string_view noun) {
  const std::string bound = quantity.is_lower_bound ? "at least " : "";
  if (quantity.value) return bound + scaled(*quantity.value, unit);
  if (quantity.formula.size() <= kLongestFormula)
    return fmt::format("{}{}{}", bound, quantity.formula, noun);
  return fmt::format("about {}{}{}", quantity.rough, noun, bound.empty() ? "" : ", or more");
}

Lines capped(const Lines& lines) {
  if (lines.size() <= kMostLines) return lines;
  return part(lines, 0, kMostLines - 1) +
         Lines{fmt::format("and {} more", lines.size() - kMostLines + 1)};
}

Lines port_lines(const std::vector<Inspection::Port>& ports) {
  return mapped(ports, [](const auto& port) { return port.name + ": " + port.type.str(); });
}

Lines given_sizes(const Inspection& file) {
  Lines sizes;
  for (const auto& [name, size] : file.sizes)
    if (size) sizes.push_back(fmt::format("{}={}", name, *size));
  return sizes;
}

std::string parameter_line(const Inspection& file) {
  if (file.parameters.empty()) return "0";
  const auto types = mapped(file.parameters, [&](const auto& entry) {
    const std::string count = scaled(static_cast<double>(entry.second), "") + " ";
    return (file.parameters.size() > 1 ? count : "") + std::string(name_of(entry.first));
  });
  return fmt::format("{} in {} ({})", scaled(static_cast<double>(file.parameter_count()), ""),
                     scaled(static_cast<double>(file.parameter_bytes), "B"), join(types));
}

/// Targets that fail for one reason share a line.
Lines misfit_lines(const std::vector<Inspection::Fit>& fits) {
  std::vector<std::pair<std::string, Lines>> reasons;
  for (const auto& [target, obstacles] : fits) {
    if (obstacles.empty()) continue;
    const std::string reason =
        obstacles[0] + (obstacles.size() > 1 ? fmt::format(" (+{})", obstacles.size() - 1) : "");
    if (reasons.empty() || reasons.back().first != reason) reasons.push_back({reason, {}});
    reasons.back().second.push_back(target);
  }
  return mapped(reasons, [](const auto& each) { return join(each.second) + ": " + each.first; });
}

std::string change_line(const Change& change) {
  if (change.topic == "requires") return (change.before.empty() ? "+ " : "- ") + change.name;
  if (change.topic == "operators" || change.topic == "parameters" || change.topic == "problems")
    return fmt::format("{} {} -> {}", change.name, change.before.empty() ? "0" : change.before,
                       change.after.empty() ? "0" : change.after);
  const std::string name = change.name.empty() ? "" : change.name + ": ";
  if (change.before.empty()) return "+ " + name + change.after;
  if (change.after.empty()) return "- " + name + change.before;
  return name + change.before + " -> " + change.after;
}

std::string node_line(const NodeChange& change) {
  return fmt::format("{} `{}`{}{}", change.op, change.name, change.details.empty() ? "" : ": ",
                     join(change.details, "; "));
}

std::vector<Row> without_empty(std::vector<Row> rows) {
  std::erase_if(rows, [](const Row& row) { return row.lines.empty(); });
  return rows;
}

/// Items go side by side, as many as fit on a line.
Lines flowed(const Lines& items) {
  Lines lines;
  for (const std::string& item : items) {
    if (!lines.empty() && lines.back().size() + item.size() + 2 <= kWidth) {
      lines.back() += ", " + item;
      continue;
    }
    if (!lines.empty()) lines.back() += ",";
    lines.push_back(item);
  }
  return lines;
}

std::string laid_out(const std::string& title, const std::vector<Row>& rows) {
  std::string out = printable(title);
  for (const auto& [label, all] : without_empty(rows)) {
    const Lines lines = capped(is_list(label) ? flowed(all) : all);
    for (size_t i = 0; i < lines.size(); ++i)
      out += fmt::format("\n  {:<12}{}", i == 0 ? label : "", printable(shortened(lines[i])));
  }
  return out;
}

}  // namespace

bool is_list(const std::string& label) {
  return label == "sizes" || label == "operators" || label == "fits";
}

std::string flops_text(const Quantity& flops) { return quantity_text(flops, "", ""); }
std::string memory_text(const Quantity& memory) { return quantity_text(memory, "B", " bytes"); }

std::string headline(const Inspection& file) {
  return fmt::format("{}, {}, {}{}", scaled(static_cast<double>(file.bytes), "B"),
                     counted(file.nodes, "node"),
                     file.opset > 0 ? fmt::format("opset {}", file.opset) : "no standard opset",
                     file.producer.empty() ? "" : ", by " + shortened(file.producer));
}

std::vector<Row> rows_of(const Inspection& file) {
  Lines fitting;
  for (const auto& [target, obstacles] : file.targets)
    if (obstacles.empty()) fitting.push_back(target);
  const auto count = [](const auto& each) { return fmt::format("{} {}", each.first, each.second); };
  return without_empty({{"sizes", given_sizes(file)},
                        {"inputs", port_lines(file.inputs)},
                        {"outputs", port_lines(file.outputs)},
                        {"requires", file.requirements},
                        {"operators", mapped(file.operators, count)},
                        {"parameters", {parameter_line(file)}},
                        {"flops", {flops_text(file.flops)}},
                        {"memory", {memory_text(file.memory)}},
                        {"fits", fitting},
                        {"misfits", misfit_lines(file.targets)},
                        {"notes", file.notes}});
}

std::vector<Row> rows_of(const Changes& changes) {
  std::vector<Row> rows;
  for (const Change& change : changes.summary) {
    if (rows.empty() || rows.back().label != change.topic) rows.push_back({change.topic});
    rows.back().lines.push_back(change_line(change));
  }
  return rows;
}

}  // namespace inspect

std::string to_text(const Inspection& inspection) {
  using namespace inspect;
  const Lines problems = mapped(inspection.problems, [](const Problem& problem) {
    return fmt::format("{}[{}]: {}", problem.is_warning ? "warning" : "error",
                       problem.diagnostic.code, problem.diagnostic.message);
  });
  return laid_out(inspection.path.string() + ": " + headline(inspection),
                  rows_of(inspection) + std::vector<Row>{{"problems", problems}});
}

std::string to_text(const Changes& changes) {
  using namespace inspect;
  std::vector<Row> rows = rows_of(changes);
  for (const NodeChange& change : changes.nodes) {
    if (rows.empty() || rows.back().label != name_of(change.kind))
      rows.push_back({std::string(name_of(change.kind))});
    rows.back().lines.push_back(node_line(change));
  }
  rows.push_back({"notes", changes.notes});
  return laid_out(fmt::format("{} -> {}{}", changes.before.path.string(),
                              changes.after.path.string(), changes.is_empty() ? ": no change" : ""),
                  rows);
}

}  // namespace onnxport
