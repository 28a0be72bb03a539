// Finding constants that cut an output off from an open axis, in a file that still runs.
#include "check/nodes.h"
#include "check/open_sizes.h"

namespace onnxport::check {
namespace {

/// An axis that varies, and the constant that a node puts in its place.
struct Cut {
  const Node* node;
  size_t axis;  // of the node's input
  Dim size;
  int64_t constant;
  /// A constant after the rest of an axis makes blocks, as for patches. One before it hides it.
  bool hides_the_axis = false;

  /// Whether a value with this axis follows the size again.
  bool is_undone_by(Dim other) const {
    if (hides_the_axis) return other == size;
    const auto is_own = [&](Dim symbol) { return contains(size.symbols(), symbol); };
    if (std::ranges::none_of(other.symbols(), is_own)) return false;
    // A Reshape loses no elements: it spills the size into another axis.
    return node->op == "Resize" || std::ranges::all_of(other.symbols(), is_own);
  }
};

std::vector<Cut> resized(const Node& node, const Dims& from, const Dims& to) {
  std::vector<Cut> cuts;
  for (size_t axis = 0; axis < std::min(from.size(), to.size()); ++axis)
    if (!from[axis].is_constant() && to[axis].is_constant())
      cuts.push_back({&node, axis, from[axis], to[axis].integer()});
  return cuts;
}

/// Pairs the axes from either end, for as long as they plainly stand for each other.
std::vector<Cut> reshaped(const Node& node, const Dims& from, const Dims& to,
                          const OpenAxes& axes) {
  const auto is_batch = [&](Dim size) {
    return std::ranges::any_of(axes,
                               [&](const OpenAxis& a) { return a.axis == 0 && a.size == size; });
  };
  std::vector<Cut> cuts;
  for (const bool from_back : {false, true}) {
    const size_t earlier = cuts.size();
    for (size_t step = 0; step < std::min(from.size(), to.size()); ++step) {
      const size_t axis = from_back ? from.size() - 1 - step : step;
      const Dim size = from[axis], result = to[from_back ? to.size() - 1 - step : step];
      if (size == result && cuts.size() == earlier) continue;
      if (size.is_constant() || !result.is_constant()) break;
      // A new axis of 1 is how a row or a column is made, unless it takes the place of the batch.
      if (result == 1 && !(axis == 0 && !from_back && is_batch(size))) break;
      const bool divides = result.integer() > 1 && floor_div(size, result) * result == size;
      if (divides) break;
      cuts.push_back({&node, axis, size, result.integer(), !from_back});
    }
  }
  return cuts;
}

class CutFinder {
 public:
  CutFinder(const OpenAxes& axes, const Demands& demands) : axes_(axes), demands_(demands) {}

  void visit(const Node& node) {
    if (node.op == "Shape" || node.op == "Size") return;
    std::vector<Cut> cuts;
    const auto inherit = [&](const Node& reader) {
      for (const Value* input : reader.inputs)
        if (const auto found = cuts_.find(input); found != cuts_.end())
          for (const Cut& cut : found->second) add(cut, cuts);
    };
    inherit(node);
    for (const auto& [name, body] : node.bodies) for_each_node(body, inherit);
    for (const Cut& cut : made_by(node))
      if (can_vary(cut.size)) add(cut, cuts);
    for (const Value* result : node.outputs) {
      std::vector<Cut> left = cuts;
      std::erase_if(left, [&](const Cut& cut) {
        return std::ranges::any_of(result->type.shape, [&](Dim d) { return cut.is_undone_by(d); });
      });
      if (!left.empty()) cuts_[result] = std::move(left);
    }
  }

  /// One for each node, at the first output that it cuts off.
  SizeFindings warnings(const Graph& graph) const {
    SizeFindings found;
    std::unordered_set<const Node*> reported;
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      const Value* output = graph.outputs[i];
      if (!cuts_.contains(output) || !output->type.ranked ||
          std::ranges::any_of(output->type.shape, is_anonymous))
        continue;
      for (const Cut& first : cuts_.at(output)) {
        std::vector<Cut> cuts = cuts_.at(output);
        std::erase_if(
            cuts, [&](const Cut& cut) { return cut.node != first.node || is_tied(cut, *output); });
        if (!cuts.empty() && reported.insert(first.node).second)
          found.push_back({{warning(cuts, graph.ports[i].name, *output), first.node}, true});
      }
    }
    return found;
  }

 private:
  std::vector<Cut> made_by(const Node& node) const {
    if ((node.op != "Resize" && node.op != "Reshape") || !is_current(node)) return {};
    const Dims &from = node.inputs[0]->type.shape, &to = node.outputs[0]->type.shape;
    std::vector<Cut> cuts =
        node.op == "Resize" ? resized(node, from, to) : reshaped(node, from, to, axes_);
    std::ranges::sort(cuts, {}, &Cut::axis);
    // Where all of a Reshape's sizes are fixed it spills nothing, and fails at other sizes.
    if (node.op == "Reshape" && std::ranges::all_of(to, &Expr::is_constant)) cuts.clear();
    return cuts;
  }

  /// The first cut of some sizes is the cause.
  static void add(const Cut& cut, std::vector<Cut>& cuts) {
    const auto is_like = [&](const Cut& other) {
      return other.size.symbols() == cut.size.symbols();
    };
    if (std::ranges::none_of(cuts, is_like)) cuts.push_back(cut);
  }

  bool can_vary(Dim size) const {
    const Point& point = demands_.known().point();
    return !is_anonymous(size) && demands_.known().point_is_legal() &&
           demands_.find(gt(size, 1) & ne(size, point.value(size))).status ==
               Solution::Status::Found;
  }

  /// Whether the output has another axis's size that the file needs to be the same.
  bool is_tied(const Cut& cut, const Value& output) const {
    for (const Dim own : cut.size.symbols())
      for (const Dim size : output.type.shape)
        for (const Dim other : size.symbols())
          if (other != own && demands_.find(ne(own, other) & gt(own, 1) & gt(other, 1)).status ==
                                  Solution::Status::None)
            return true;
    return false;
  }

  Error warning(const std::vector<Cut>& cuts, const std::string& name, const Value& output) const {
    std::vector<std::string> lost;
    for (const OpenAxis& open : axes_) {
      const auto has = [&](const Cut& cut) { return contains(cut.size.symbols(), open.size); };
      const std::string text = fmt::format("`{}`", open.size.str());
      if (std::ranges::any_of(cuts, has) && !contains(lost, text)) lost.push_back(text);
    }
    const auto change = [](const Cut& cut) {
      return fmt::format("axis {} from `{}` to {}", cut.axis, cut.size.str(), cut.constant);
    };
    return Error("frozen-size", "{} cuts the output `{}` off from {}", cuts[0].node->label(), name,
                 join(lost, " and "))
        .note("with constant sizes, it takes " + join(mapped(cuts, change), " and "))
        .note(
            fmt::format("the file runs at other sizes, and `{}` is then {}", name, type_of(output)))
        .help(
            "if the exporter froze a size of its example, export the model again with `onnxport "
            "export`");
  }

  const OpenAxes& axes_;
  const Demands& demands_;
  /// The cuts before a value that its shape has not recovered from.
  std::unordered_map<const Value*, std::vector<Cut>> cuts_;
};

}  // namespace

SizeFindings find_cuts(const Graph& graph, const OpenAxes& axes, const Demands& demands) {
  CutFinder finder(axes, demands);
  for (const Node* node : graph.nodes) finder.visit(*node);
  return finder.warnings(graph);
}

}  // namespace onnxport::check
