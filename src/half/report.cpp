#include "half/report.h"

#include "half/kinds.h"
#include "half/plan.h"
#include "onnx/writable.h"

namespace onnxport {
namespace {

constexpr size_t kMostOperators = 4, kMostPlaces = 2;

/// In the order of Reason, after None.
constexpr std::pair<std::string_view, std::string_view> kReasons[] = {
    {"accuracy", "needed to meet the tolerance"},
    {"overflow", "values too large for float16, or nearly"},
    {"underflow", "values too small for float16, or nearly"},
    {"growth", "values that follow the sizes, whose ranges allow too much"},
    {"mask", "masks and other large constants"},
    {"position", "positions, coordinates and size arithmetic"},
    {"norm", "norms"},
    {"softmax", "softmax"},
    {"sum", "long sums and recurrences"},
    {"steep", "powers, logarithms, quotients and their operands"},
    {"deciding", "comparisons"},
    {"unreached", "not reached by any sample"},
    {"operator", "no float16 form that onnxport knows"},
    {"target", "the target lacks them in float16"},
    {"tail", "after the last product"},
    {"casts", "fewer casts this way"}};

std::string first_few(const std::vector<std::string>& words, size_t count) {
  return join(part(words, 0, count)) + (words.size() > count ? ", ..." : "");
}

std::string line_of(const Kept& kept) {
  std::vector<std::string> ops, places;
  for (const KeptNode& node : kept.nodes) {
    if (!contains(ops, node.op)) ops.push_back(node.op);
    const std::string place = node.where.line > 0 ? node.where.brief() : node.name;
    if (places.size() <= kMostPlaces && !contains(places, place)) places.push_back(place);
  }
  return fmt::format("kept {}, {}: {}  ({})", kept.nodes.size(), kept.text,
                     first_few(ops, kMostOperators), first_few(places, kMostPlaces));
}

}  // namespace

std::vector<std::string> lines_of(const HalfReport& report) {
  std::vector<std::string> lines = {fmt::format(
      "{} of {} nodes, {} of {} products and {}% of the weights, with {} casts", report.half_nodes,
      report.nodes, report.half_products, report.products,
      report.weights > 0 ? 100 * report.half_weights / report.weights : 0, report.casts)};
  lines = lines + mapped(report.kept, line_of);
  lines.push_back(report.error ? fmt::format("error {:.1e} against float32, with rounding after "
                                             "each node; the limit is {:.0e}",
                                             *report.error, report.tolerance)
                               : "the ranges were measured, but the error was not");
  if (report.made_up)
    lines.emplace_back(
        "warning: measured on made-up inputs only, so real ones may overflow; give examples");
  return lines;
}

HalfReport half::describe(const Model& model, const Plan& plan, const Model& halved) {
  HalfReport report;
  std::map<Reason, std::vector<KeptNode>> kept;
  walk(model.graph, [&](const Node& node) {
    if (!is_planned(node)) return;
    const Reason reason = plan[node.id].kept;
    const size_t products = work_of(node) == Work::Product ? 1 : 0;
    ++report.nodes;
    report.products += products;
    if (reason == Reason::None) {
      ++report.half_nodes;
      report.half_products += products;
    } else {
      const bool is_named = !node.name.empty() || node.outputs.empty();
      kept[reason].push_back({is_named ? node.name : node.outputs[0]->name, node.op, *node.where});
    }
  });
  for (auto& [reason, nodes] : kept) {
    const auto& [code, text] = kReasons[static_cast<size_t>(reason) - 1];
    report.kept.push_back({code, text, std::move(nodes)});
  }
  const auto full_weights = [](const Model& of) {
    size_t count = 0;
    for (const Value* value : initializers(of))
      if (is_weight(value)) count += value->constant->numel();
    return count;
  };
  report.weights = full_weights(model);
  report.half_weights = report.weights - full_weights(halved);
  for_each_node(halved.graph, [&](const Node& node) {
    if (node.id >= model.node_count() && node.op == "Cast") ++report.casts;
  });
  return report;
}

}  // namespace onnxport
