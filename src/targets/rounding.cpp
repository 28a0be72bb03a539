// Sizes that are computed from floats, and come out differently in float32.
#include <random>
#include <unordered_set>

#include "ops/survey.h"
#include "targets/provenance.h"
#include "targets/steps.h"

namespace onnxport::targets {
namespace {

/// Smaller ranges are searched whole, and larger ones sampled.
constexpr int64_t kMostPoints = 1 << 14;

Expr in_float32(Expr e) {
  const Expr exact = e.args().empty() ? e : rebuild(e, mapped(e.args(), in_float32));
  return e.sort() == Sort::Real ? call("float32", exact) : exact;
}

std::optional<Point> point_where(Cond cond, const Ranges& ranges, const Facts& facts) {
  const std::vector<Expr>& symbols = cond.symbols();
  if (cond.is_false() ||
      !std::ranges::all_of(symbols, [&](Expr symbol) { return ranges.contains(symbol.name()); }))
    return std::nullopt;
  const auto width_of = [&](Expr symbol) {
    const Range& range = ranges.at(symbol.name());
    return range.high == Range::kUnbounded ? kMostPoints : range.high - range.low + 1;
  };
  double all = 1;
  for (const Expr symbol : symbols) all *= static_cast<double>(width_of(symbol));
  std::mt19937_64 random;  // the default seed gives the same answer each time
  Point point = facts.point();
  const auto is_met = [&](const Requirement& each) { return point.satisfies(each.whole()); };
  for (int64_t count = 0; count < kMostPoints && static_cast<double>(count) < all; ++count) {
    int64_t digits = count;
    for (const Expr symbol : symbols) {
      if (all > kMostPoints) digits = static_cast<int64_t>(random() >> 1);
      point.set(symbol.name(), ranges.at(symbol.name()).low + digits % width_of(symbol));
      digits /= width_of(symbol);
    }
    if (point.satisfies(cond) && std::ranges::all_of(facts.requirements(), is_met)) return point;
  }
  return std::nullopt;
}

/// In a file that was read, the symbols have no names that the user knows.
class Wording {
 public:
  explicit Wording(const Graph& graph) {
    for (const Value* input : graph.inputs)
      for (size_t axis = 0; axis < input->type.shape.size(); ++axis)
        if (const Dim size = input->type.shape[axis]; is_anonymous(size))
          names_.try_emplace(size, Expr::symbol(fmt::format("{}.shape[{}]", input->name, axis)));
  }

  std::string difference(Expr e, const Point& point) const {
    const auto named = [&](Expr symbol) {
      return names_.contains(symbol) ? names_.at(symbol) : symbol;
    };
    const auto sizes = mapped(e.symbols(), [&](Expr symbol) {
      return named(symbol).str() + "=" + point.value(symbol).str();
    });
    return fmt::format("`{}` is {} and not {}{}", substitute(e, named).str(),
                       point.value(in_float32(e)).str(), point.value(e).str(),
                       sizes.empty() ? "" : " at " + join(sizes, " "));
  }

 private:
  std::unordered_map<Expr, Expr> names_;
};

/// Finds elements, and leaves the types as they are.
class Elements : public Survey {
 public:
  using Survey::Survey;

  void visit(Node& node) override {
    read_constants(node);
    if (!node.outputs[0]->elements) infer_elements(node);
  }
};

}  // namespace

std::vector<opset::Failure> sizes_that_need_doubles(Model& model, const Ranges& ranges,
                                                    const Facts& facts) {
  std::vector<Node*> exits;
  std::unordered_set<const Value*> widened;  // floats that have been float64 on their way
  for_each_node(model.graph, [&](Node& node) {
    const auto is_wide = [&](const Value* x) {
      return x != nullptr && (x->type.dtype == DType::Float64 || widened.contains(x));
    };
    if (node.outputs.size() != 1 || std::ranges::none_of(node.inputs, is_wide)) return;
    if (is_float(node.outputs[0]->type.dtype))
      widened.insert(node.outputs[0]);
    else
      exits.push_back(&node);
  });
  const Values behind =
      sources_of(mapped(exits, [](const Node* node) -> const Value* { return node->outputs[0]; }));
  const std::unordered_set<const Value*> needed(behind.begin(), behind.end());
  Facts any_sizes({}, facts.point());
  Elements elements(model, any_sizes);
  for_each_node(model.graph, [&](Node& node) {
    if (!node.outputs.empty() && needed.contains(node.outputs[0])) elements.visit(node);
  });
  const Wording wording(model.graph);
  std::unordered_set<Expr> seen;
  std::vector<opset::Failure> failures;
  for (Node* node : exits)
    for (const Expr e : node->outputs[0]->elements.value_or(Dims{}))
      if (const auto point = seen.insert(e).second
                                 ? point_where(ne(e, in_float32(e)), ranges, facts)
                                 : std::nullopt)
        failures.push_back(
            {node, "it has no float64, and in float32 " + wording.difference(e, *point)});
  return failures;
}

}  // namespace onnxport::targets
