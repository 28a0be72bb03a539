#include "check/demands.h"

#include "check/nodes.h"
#include "ops/schema.h"
#include "ops/shape_fault.h"

namespace onnxport::check {
namespace {

constexpr int64_t kUsualBatch = 2, kUsualSize = 224;
constexpr size_t kMostAxes = 512, kMostDemands = 512;
/// In one question. A search over more can take minutes.
constexpr size_t kMostSymbols = 6;
constexpr int kShortSearch = 256;

Facts facts_about(const OpenAxes& axes) {
  Ranges ranges;
  Point usual;
  for (const OpenAxis& open : axes)
    if (ranges.emplace(open.size.name(), Range()).second)
      usual.set(open.size.name(), open.axis == 0 ? kUsualBatch : kUsualSize);
  return {ranges, usual};
}

/// Adds the nodes of `graph` that its outputs need. A runtime may leave out the others.
void add_needed(const Graph& graph, std::unordered_set<const Node*>& nodes) {
  std::unordered_set<const Value*> needed(graph.outputs.begin(), graph.outputs.end());
  const auto is_needed = [&](const Value* value) { return needed.contains(value); };
  const auto need_inputs = [&](const Node& node) {
    needed.insert(node.inputs.begin(), node.inputs.end());
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of((*node)->outputs, is_needed)) continue;
    nodes.insert(*node);
    need_inputs(**node);
    for (const auto& [name, body] : (*node)->bodies) for_each_node(body, need_inputs);
  }
}

bool is_tractable(Expr e) { return !is_anonymous(e) && e.symbols().size() <= kMostSymbols; }

/// ONNX Runtime does not compare the shape of an empty part with the others.
bool joins_an_empty_part(const Node& node) {
  return node.op == "Concat" && is_current(node) &&
         std::ranges::any_of(node.inputs, [](const Value* part) {
           return part != nullptr && contains(part->type.shape, Dim(0));
         });
}

}  // namespace

OpenAxes open_axes(const Graph& graph, bool by_label) {
  OpenAxes axes;
  std::map<std::string, Dim> labelled;
  for (Value* input : graph.inputs) {
    if (input->fallback || !input->declared->shape || !input->type.ranked) continue;
    for (size_t axis = 0; axis < input->type.shape.size(); ++axis) {
      const Declaration::Axis& declared = input->declared->shape->at(axis);
      if (declared.size || axes.size() == kMostAxes) continue;
      Dim size = Expr::symbol(fmt::format("{}.shape[{}]", input->name, axis));
      if (by_label && !declared.label.empty())
        size = labelled.emplace(declared.label, size).first->second;
      axes.push_back({input, axis, declared.label, size});
    }
  }
  return axes;
}

Demands::Demands(Model& model, const OpenAxes& axes, const Interrupt& interrupt, const Point* fixed)
    : Survey(model, known_),
      known_(facts_about(fixed != nullptr ? OpenAxes() : axes)),
      interrupt_(interrupt) {
  for (const OpenAxis& open : axes)
    open.input->type.shape[open.axis] = fixed != nullptr ? fixed->value(open.size) : open.size;
  usual_ = known_.point();
  add_needed(model.graph, certain_);
  Survey::visit(model.graph);
}

Solution Demands::find(Cond cond, size_t count) const {
  Facts facts(known_.ranges(), known_.point());
  for (size_t i = 0; i < std::min(count, demands_.size()); ++i)
    if (demands_[i].is_known) facts.know(demands_[i].cond);
  return facts.find(cond, known_.point());
}

Solution Demands::usual_sizes(const std::vector<Cond>& conds) const {
  const bool is_small = all_of(conds).symbols().size() <= kMostSymbols;
  return solve(conds, known_.ranges(), usual_, is_small ? kFullSearch : kShortSearch);
}

void Demands::visit(Node& node) {
  interrupt_();
  if (!can_be_met_ || failure_) return;
  read_constants(node);
  if (Graph* branch = branch_taken(node)) {
    if (certain_.contains(&node)) add_needed(*branch, certain_);
    Survey::visit(*branch);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      node.outputs[i]->type = branch->outputs[i]->type;
      node.outputs[i]->elements = branch->outputs[i]->elements;
    }
  } else if (joins_an_empty_part(node)) {
    Survey::visit(node);
    if (Value& result = *node.outputs[0]; result.type.shape.size() > 1)
      result.type.shape = mapped(result.type.shape, [&](Dim) { return open_size(); });
  } else {
    if (certain_.contains(&node)) collect(node);
    Survey::visit(node);
  }
  for (Value* result : node.outputs) name_unknown_elements(*result);
}

// One unknown entry in a list of sizes would otherwise hide the others, such as the batch.
void Demands::name_unknown_elements(Value& value) {
  const TensorType& type = value.type;
  if (value.elements || type.dtype != DType::Int64 || !type.ranked || type.shape.size() > 1) return;
  const Dim count = product(type.shape);
  if (!count.is_constant() || count.integer() > kMostElements) return;
  value.elements = mapped(iota(0, count.integer()),
                          [&](int64_t) { return Expr::variable(open_size().name(), Sort::Int); });
}

Graph* Demands::branch_taken(Node& node) {
  if (node.op != "If" || find_schema(node) == nullptr) return nullptr;
  const auto& elements = node.inputs[0]->elements;
  if (!elements || elements->size() != 1) return nullptr;
  const Cond cond = truth(elements->front());
  if (known_.prove(cond)) return &node.bodies.at("then_branch");
  return known_.prove(!cond) ? &node.bodies.at("else_branch") : nullptr;
}

void Demands::collect(const Node& node) {
  pending_.clear();
  try {
    if (!apply_strict_rule(node)) return;
  } catch (const ShapeFault&) {
    if (known_.ranges().empty()) failure_ = {&node, operands_of(node)};
    return;
  }
  for (const Demand& demand : pending_) learn({&node, demand.cond, demand.usual});
}

void Demands::require(Cond cond) {
  Survey::require(cond);
  pending_.push_back({nullptr, cond, cond});
}

Dim Demands::broadcast_size(Dim a, Dim b) {
  if (a.is_constant()) std::swap(a, b);
  if (!b.is_constant() && (!is_tractable(eq(a, b)) || known_.equal(a, b)))
    return Survey::broadcast_size(a, b);
  const Cond stretches = eq(a, 1) | eq(b, 1);
  pending_.push_back({nullptr, eq(a, b) | stretches, eq(a, b)});
  if (b.is_constant()) return b;
  return known_.prove(ge(a, 1) & ge(b, 1)) ? known_.simplify(max(a, b)) : open_size();
}

Cond Demands::without_impossible_ways(Cond cond) {
  if (cond.kind() != Kind::Or) return cond;
  std::vector<Cond> ways = cond.args();
  std::erase_if(ways, [&](Cond way) { return known_.prove(!way); });
  return any_of(ways);
}

bool Demands::keeps_proofs_quick(Cond cond) {
  if (cond.symbols().size() <= 1) return true;
  std::unordered_set<Dim> tied = tied_;
  tied.insert(cond.symbols().begin(), cond.symbols().end());
  if (tied.size() > kMostSymbols) return false;
  tied_ = std::move(tied);
  return true;
}

void Demands::learn(const Demand& demand) {
  if (!can_be_met_ || demands_.size() == kMostDemands || !is_tractable(demand.cond) ||
      !seen_.insert(demand.cond).second || known_.prove(demand.cond))
    return;
  const Cond cond = without_impossible_ways(demand.cond);
  if (cond.kind() == Kind::And) {
    for (const Cond each : cond.args()) learn({demand.node, each, each});
    return;
  }
  demands_.push_back({demand.node, cond, demand.usual == demand.cond ? cond : demand.usual});
  if (!keeps_proofs_quick(cond)) return;
  demands_.back().is_known = true;
  if (!known_.point().satisfies(cond)) {
    Solution usual = known_.find(demand.usual, known_.point());
    if (usual.status != Solution::Status::Found) usual = known_.find(cond, known_.point());
    if (usual.status == Solution::Status::Found) known_.move_to(usual.point);
    can_be_met_ = usual.status != Solution::Status::None;
  }
  known_.know(cond);
}

}  // namespace onnxport::check
