// Choosing a type for the nodes that are safe in both.
#include "half/kinds.h"
#include "half/plan.h"

namespace onnxport::half {
namespace {

/// A group of nodes moves to float16 only if that leaves at most this share of its casts.
constexpr double kWorthwhileShare = 0.75;

/// Products are in float16, and so are lookups in a table of weights. Another node follows its
/// operands if all are, as under PyTorch's autocast.
class Placer {
 public:
  Placer(const Model& model, Plan given, bool half_ports)
      : plan(std::move(given)),
        readers_(model.value_count()),
        is_half_port_(model.value_count()),
        leaves_(model.value_count()),
        is_loose_(model.node_count()),
        is_tail_(model.node_count(), true) {
    walk(
        model.graph, [&](Node& node) { nodes_.push_back(&node); },
        [&](Passage way) { leaves_[way.from->id] = true; });
    for (const Node* node : nodes_)
      for (const Value* input : node->inputs)
        if (is_full(input) && work_of(*node) != Work::Reading) readers_[input->id].push_back(node);
    for (const Value* input : model.graph.inputs)
      is_half_port_[input->id] = half_ports && is_halved_input(input);
    for (const Value* output : model.graph.outputs) leaves_[output->id] = !half_ports;
    find_tail(model);
    for (const Node* node : nodes_) follow_operands(*node);
    move_groups();
  }

  Plan plan;

 private:
  bool is_half(const Node* node) const {
    return is_planned(*node) && plan[node->id].kept == Reason::None;
  }
  bool is_half(const Value* value) const {
    if (value->producer != nullptr) return is_half(value->producer);
    return is_weight(value) || is_half_port_[value->id];
  }
  bool is_movable(const Node* node) const {
    return node != nullptr && plan[node->id].kept == Reason::Casts;
  }

  /// The tail leads to no product. It gains little from float16, and often decodes coordinates.
  void find_tail(const Model& model) {
    std::unordered_multimap<const Value*, const Value*> sources;
    walk(model.graph, [](Node&) {}, [&](Passage way) { sources.emplace(way.to, way.from); });
    std::vector<const Value*> values;
    std::vector<bool> seen(readers_.size());
    for (const Node* node : nodes_)
      if (work_of(*node) == Work::Product) values.push_back(node->outputs[0]);
    while (!values.empty()) {
      const Value* value = values.back();
      values.pop_back();
      if (value == nullptr || seen[value->id]) continue;
      seen[value->id] = true;
      for (auto [way, end] = sources.equal_range(value); way != end; ++way)
        values.push_back(way->second);
      if (value->producer == nullptr) continue;
      is_tail_[value->producer->id] = false;
      std::ranges::copy(value->producer->inputs, std::back_inserter(values));
    }
  }

  void follow_operands(const Node& node) {
    if (!is_half(&node) || work_of(node) == Work::Product) return;
    const std::vector<Value*> operands = operands_of(node);
    if (node.op.starts_with("Gather") && is_weight(operands[0])) return;
    bool has_half = false, has_full = false;
    for (const Value* x : operands) {
      if (!is_full(x) || x->constant || (x->producer != nullptr && is_loose_[x->producer->id]))
        continue;
      (is_half(x) ? has_half : has_full) = true;
    }
    is_loose_[node.id] = !has_half && !has_full;
    if (has_full || !has_half) plan[node.id].kept = Reason::Casts;
    if (is_tail_[node.id] && (has_full || work_of(node) == Work::Arithmetic))
      plan[node.id].kept = Reason::Tail;
  }

  size_t casts_of(const std::vector<const Value*>& values) const {
    return std::ranges::count_if(values, [&](const Value* value) {
      const bool half = is_half(value);
      return (half && leaves_[value->id]) ||
             std::ranges::any_of(readers_[value->id],
                                 [&](const Node* reader) { return is_half(reader) != half; });
    });
  }

  void move_groups() {
    std::vector<bool> seen(plan.size());
    for (const Node* first : nodes_) {
      std::vector<const Node*> group;
      std::vector<const Value*> values;
      const auto join = [&](const Node* node) {
        if (!is_movable(node) || seen[node->id]) return;
        seen[node->id] = true;
        group.push_back(node);
      };
      join(first);
      for (size_t next = 0; next < group.size(); ++next) {  // NOLINT(modernize-loop-convert): grows
        const Node& node = *group[next];
        for (const Value* value : node.outputs + operands_of(node)) {
          if (!is_full(value) || (value->constant && !is_weight(value))) continue;
          values.push_back(value);
          if (value->producer == &node) std::ranges::for_each(readers_[value->id], join);
          join(value->producer);
        }
      }
      std::ranges::sort(values);
      values.erase(std::unique(values.begin(), values.end()), values.end());
      const size_t before = casts_of(values);
      for (const Node* node : group) plan[node->id].kept = Reason::None;
      if (before > 0 && casts_of(values) <= kWorthwhileShare * before) continue;
      for (const Node* node : group) plan[node->id].kept = Reason::Casts;
    }
  }

  std::vector<const Node*> nodes_;
  std::vector<std::vector<const Node*>> readers_;
  std::vector<bool> is_half_port_;
  std::vector<bool> leaves_;    // whether a graph gives it out in float32
  std::vector<bool> is_loose_;  // made from constants or integers, so as cheap in either type
  std::vector<bool> is_tail_;
};

}  // namespace

Plan with_few_casts(const Model& model, Plan plan, bool half_ports) {
  return Placer(model, std::move(plan), half_ports).plan;
}

}  // namespace onnxport::half
