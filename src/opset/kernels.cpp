#include "opset/kernels.h"

#include "opset/conversion.h"
#include "opset/element_types.h"

namespace onnxport::opset {
namespace {

constexpr size_t kMostPlaces = 3;

/// 0 unless the type is known.
size_t rank_of(const Value& x) {
  return x.type.ranked && x.type.dtype != DType::Unknown ? x.type.shape.size() : 0;
}

/// ONNX Runtime's optimizer gets the product of a transposed matrix and a vector wrong, and finds
/// the Transpose behind casts and factors. With a column for the vector it is right.
bool may_be_misfused(const Node& node) {
  if (node.op != "MatMul" || find_schema(node) == nullptr || node.inputs.size() != 2) return false;
  const Value *matrix = node.inputs[0], *vector = node.inputs[1];
  return matrix != nullptr && vector != nullptr && matrix->producer != nullptr &&
         !matrix->constant && rank_of(*matrix) > 1 && rank_of(*vector) == 1;
}

class Fitter {
 public:
  Fitter(Model& model, Facts& facts, const Limits& limits, std::string_view runtime)
      : context_{model, facts, kOpset, limits.is_lenient() ? nullptr : &limits},
        limits_(limits),
        opset_(model.opsets.at("")),
        runtime_(runtime) {}

  void fit(Graph& graph) {
    casts_.clear();
    std::vector<Node*> nodes;
    nodes.reserve(graph.nodes.size());
    for (Node* node : graph.nodes)
      for (Node* safe : safe_from_fusion(*node))
        for (Node* each : fitted(*safe)) nodes.push_back(each);
    graph.nodes = std::move(nodes);
  }

  Retyped report() const {
    Retyped retyped{.nodes = retyped_, .products = products_};
    for (const auto& [change, places] : losses_) {
      const size_t more = places.size() - std::min(places.size(), kMostPlaces);
      retyped.notes.push_back(fmt::format(
          "{} for want of a kernel in {}, which may lose precision: {}{}", change, runtime_,
          join(part(places, 0, kMostPlaces)), more > 0 ? fmt::format(" and {} more", more) : ""));
    }
    return retyped;
  }

 private:
  std::vector<Node*> safe_from_fusion(Node& node) {
    if (!limits_.is_lenient() || !may_be_misfused(node)) return {&node};
    ++products_;
    Rewrite n(context_, node);
    const Val product = op("MatMul", {n.input(0), unsqueeze(n.input(1), 1)});
    std::vector<Node*> nodes;
    for (Node* built : n.finish({squeeze(product, product.rank() - 1)}))
      nodes = std::move(nodes) + convert(context_, *built, opset_);
    return nodes;
  }

  std::vector<Node*> fitted(Node& node) {
    if (!limits_.lacking_type(node)) return {&node};
    const TypeChanges changes = choose_types(node, limits_);
    if (changes.empty()) return {&node};
    ++retyped_;
    for (const auto& [constraint, change] : changes)
      if (!change.is_exact) note_loss(node, change);
    Rewrite rewrite(context_, node);
    std::vector<Node*> nodes;
    std::map<const Value*, Value*> shared;
    for (Node* built : rewrite.finish(in_other_types(rewrite, changes))) {
      for (Value*& input : built->inputs)
        if (shared.contains(input)) input = shared.at(input);
      // An input of several nodes is cast once.
      if (Value* result = built->outputs[0];
          built->op == "Cast" && contains(node.inputs, built->inputs[0])) {
        const auto [first, is_new] =
            casts_.try_emplace({built->inputs[0], result->type.dtype}, result);
        shared[result] = first->second;
        if (!is_new) continue;
      }
      nodes = std::move(nodes) + convert(context_, *built, opset_);
    }
    return nodes;
  }

  void note_loss(const Node& node, const TypeChange& change) {
    auto& places = losses_[fmt::format("{} of {} is computed in {}", node.op, name_of(change.from),
                                       name_of(change.to))];
    const std::string place = node.where->line > 0 ? node.where->brief() : node.label();
    if (!contains(places, place)) places.push_back(place);
  }

  Context context_;
  const Limits& limits_;
  int opset_;
  std::string_view runtime_;
  std::map<std::pair<const Value*, DType>, Value*> casts_;  // in the present graph
  size_t retyped_ = 0, products_ = 0;
  std::map<std::string, std::vector<std::string>> losses_;
};

}  // namespace

Retyped fit_kernels(Model& model, Facts& facts, const Limits& limits, std::string_view runtime) {
  if (!model.opsets.contains("")) return {};
  Fitter fitter(model, facts, limits, runtime);
  for_each_graph(model.graph, [&](Graph& graph) { fitter.fit(graph); });
  return fitter.report();
}

}  // namespace onnxport::opset
