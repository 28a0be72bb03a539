#include "trace/schedule.h"

#include <array>
#include <unordered_set>

#include "trace/choice.h"

namespace onnxport {
namespace {

struct Scope;

/// Choices that become one If.
struct Group {
  std::vector<Node*> choices;
  std::array<std::unique_ptr<Scope>, 2> sides;
};

/// The main graph, or one side of an If.
struct Scope {
  Scope* outer = nullptr;
  std::vector<Cond> conds;
  std::unordered_set<Node*> nodes;
  std::map<size_t, Group> groups;
  std::unordered_map<Value*, Value*> copies;
};

class Scheduler {
 public:
  explicit Scheduler(Recorder& recorder) : recorder_(recorder) {}

  Graph run(const Vals& outputs) {
    Scope main;
    for (const Val output : outputs) wanted_.emplace_back(output.get(), &main);
    while (!wanted_.empty()) {
      const auto [value, user] = wanted_.back();
      wanted_.pop_back();
      if (value != nullptr && value->producer != nullptr) place(*value->producer, *user);
    }
    return emit(main, mapped(outputs, &Val::get));
  }

 private:
  bool is_safe_in(const Node& node, const Scope& scope) {
    const Assuming inside(recorder_.facts(), scope.conds);
    return std::ranges::all_of(recorder_.assumed_by(node),
                               [&](Cond cond) { return recorder_.facts().holds_in_ranges(cond); });
  }

  Scope& home_of(const Node& node, Scope& user) {
    return user.outer != nullptr && is_safe_in(node, *user.outer) ? home_of(node, *user.outer)
                                                                  : user;
  }

  void place(Node& node, Scope& user) {
    for (const Scope* scope = &user; scope != nullptr; scope = scope->outer)
      if (scope->nodes.contains(&node)) return;
    Scope& home = home_of(node, user);
    home.nodes.insert(&node);
    if (!is_choice(&node)) {
      for (Value* input : node.inputs) wanted_.emplace_back(input, &home);
      return;
    }
    const Cond cond = condition_of(node);
    Group& group = home.groups[group_of(node)];
    group.choices.push_back(&node);
    for (const size_t side : {0, 1}) {
      if (!group.sides[side])
        group.sides[side] = std::make_unique<Scope>(
            Scope{&home, home.conds + std::vector{side == 0 ? cond : !cond}});
      wanted_.emplace_back(node.inputs[1 + side], group.sides[side].get());
    }
  }

  size_t group_of(const Node& choice) {
    const auto key = std::pair(recorder_.choice_groups().at(&choice), choice.inputs[0]->id);
    return group_numbers_.try_emplace(key, group_numbers_.size()).first->second;
  }

  static Value* copy_of(Value* value, const Scope& user) {
    for (const Scope* scope = &user; scope != nullptr; scope = scope->outer)
      if (const auto found = scope->copies.find(value); found != scope->copies.end())
        return found->second;
    return value;
  }

  /// A copy, because a node that two sides need stands in both.
  Node* add(const Node& like, std::string op, const std::vector<Value*>& inputs,
            const std::vector<Value*>& outputs, Scope& scope) {
    Node* node = recorder_.model().add_node(
        std::move(op), mapped(inputs, [&](Value* x) { return copy_of(x, scope); }), like.attributes,
        mapped(outputs, &Value::type), like.where);
    for (size_t i = 0; i < outputs.size(); ++i) scope.copies[outputs[i]] = node->outputs[i];
    return node;
  }

  Node* emit_if(Group& group, Scope& scope) {
    const auto column = [&](size_t i) {
      return mapped(group.choices, [&](Node* choice) { return choice->inputs[i]; });
    };
    Graph then_branch = emit(*group.sides[0], column(1)),
          else_branch = emit(*group.sides[1], column(2));
    Node* node = add(*group.choices[0], "If", {column(0)[0]},
                     mapped(group.choices, [](Node* choice) { return choice->outputs[0]; }), scope);
    node->bodies = {{"then_branch", std::move(then_branch)},
                    {"else_branch", std::move(else_branch)}};
    return node;
  }

  Graph emit(Scope& scope, const std::vector<Value*>& outputs) {
    std::vector<Node*> order(scope.nodes.begin(), scope.nodes.end());
    std::ranges::sort(order, {}, &Node::id);
    for (auto& [number, group] : scope.groups) std::ranges::sort(group.choices, {}, &Node::id);
    Graph graph;
    for (Node* node : order) {
      if (!is_choice(node)) {
        graph.nodes.push_back(add(*node, node->op, node->inputs, node->outputs, scope));
      } else if (Group& group = scope.groups.at(group_of(*node)); group.choices.back() == node) {
        graph.nodes.push_back(emit_if(group, scope));
      }
    }
    for (Value* output : outputs) {
      Value* copy = copy_of(output, scope);
      if (!scope.copies.contains(output) || contains(graph.outputs, copy)) {
        const auto& where =
            output->producer != nullptr ? output->producer->where : recorder_.where();
        graph.nodes.push_back(
            recorder_.model().add_node("Identity", {copy}, {}, {copy->type}, where));
        copy = graph.nodes.back()->outputs[0];
      }
      graph.outputs.push_back(copy);
    }
    return graph;
  }

  Recorder& recorder_;
  std::vector<std::pair<Value*, Scope*>> wanted_;
  std::map<std::pair<size_t, size_t>, size_t> group_numbers_;
};

}  // namespace

Graph schedule(Recorder& recorder, const Vals& outputs) { return Scheduler(recorder).run(outputs); }

}  // namespace onnxport
