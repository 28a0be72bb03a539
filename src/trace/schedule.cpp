#include "trace/schedule.h"

#include <array>
#include <set>
#include <unordered_set>

#include "ops/loop.h"
#include "support/setting.h"
#include "trace/choice.h"
#include "trace/dependence.h"

namespace onnxport {
namespace {

constexpr int kDeepestNesting = 30;

struct Scope;

/// Choices that become one If.
struct Group {
  std::vector<Node*> choices;
  std::array<std::unique_ptr<Scope>, 2> sides;
};

/// The part of a loop that something needs.
struct Body {
  LoopParts parts;
  bool is_entered;
  std::vector<Cond> in_pass;
  std::unique_ptr<Scope> scope;
  std::set<size_t> positions;
  std::vector<Node*> results;
};

/// The main graph, one side of an If, or the body of a Loop.
struct Scope {
  Scope* outer = nullptr;
  std::vector<Cond> conds;
  Body* body = nullptr;
  std::unordered_set<Node*> nodes;
  std::map<size_t, Group> groups;
  std::unordered_map<const Node*, Body> bodies;
  std::unordered_map<Value*, Value*> copies;
  std::unordered_set<const Node*> begun;
  Graph graph;
};

class Scheduler {
 public:
  explicit Scheduler(Recorder& recorder) : recorder_(recorder), model_(recorder.model()) {}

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
  /// `granted` are the conditions of the passes that the node has been taken out of.
  bool is_safe_in(const Node& node, const Scope& scope, const std::vector<Cond>& granted) {
    const Assuming inside(recorder_.facts(), scope.conds);
    return std::ranges::all_of(recorder_.assumed_by(node), [&](Cond cond) {
      return contains(granted, cond) || recorder_.facts().holds_in_ranges(cond);
    });
  }

  Scope& home_of(const Node& node, Scope& user) {
    Scope* home = &user;
    for (std::vector<Cond> granted; home->outer != nullptr; home = home->outer) {
      if (const Body* body = home->body) {
        if (dependence_.reads_loop(node, body->parts.depth)) break;
        if (body->is_entered) granted = granted + body->in_pass;
      }
      if (!is_safe_in(node, *home->outer, granted)) break;
    }
    return *home;
  }

  Scope& place(Node& node, Scope& user) {
    for (Scope* scope = &user; scope != nullptr; scope = scope->outer) {
      if (scope->nodes.contains(&node)) return *scope;
      // Loops of one depth share their nodes, and one may end up in the body of a later one.
      if (scope->body != nullptr && dependence_.reads_loop(node, scope->body->parts.depth)) break;
    }
    if (node.op == kPlaceholder) return place_placeholder(node, user);
    if (node.op == kLoopResult) return place_result(node, user);
    Scope& home = home_of(node, user);
    home.nodes.insert(&node);
    if (is_choice(&node)) {
      place_choice(node, home);
    } else if (node.op == kLoop) {
      place_loop(node, home);
    } else {
      for (Value* input : node.inputs) wanted_.emplace_back(input, &home);
    }
    return home;
  }

  void place_choice(Node& node, Scope& home) {
    const Cond cond = condition_of(node);
    Group& group = home.groups[group_of(node)];
    group.choices.push_back(&node);
    wanted_.emplace_back(node.inputs[0], &home);
    for (const size_t side : {0, 1}) {
      if (!group.sides[side])
        group.sides[side] = std::make_unique<Scope>(
            Scope{&home, home.conds + std::vector{side == 0 ? cond : !cond}});
      wanted_.emplace_back(node.inputs[1 + side], group.sides[side].get());
    }
  }

  void place_loop(Node& node, Scope& home) {
    const auto& [in_pass, is_entered] = recorder_.loops.at(&node);
    Body& body =
        home.bodies.emplace(&node, Body{LoopParts(node), is_entered, in_pass}).first->second;
    body.scope = std::make_unique<Scope>(Scope{&home, home.conds + in_pass, &body});
    wanted_.emplace_back(body.parts.count, &home);
    wanted_.emplace_back(body.parts.more, body.scope.get());
  }

  void want_position(Body& body, size_t position) {
    if (!body.positions.insert(position).second) return;
    const LoopParts& parts = body.parts;
    if (position < parts.first.size())
      wanted_.emplace_back(parts.first[position], body.scope->outer);
    wanted_.emplace_back((parts.next + parts.stacked).at(position), body.scope.get());
  }

  Scope& place_result(Node& node, Scope& user) {
    Node& loop = *node.inputs[0]->producer;
    Scope& home = place(loop, user);
    Body& body = home.bodies.at(&loop);
    if (home.nodes.insert(&node).second) body.results.push_back(&node);
    want_position(body, node.attribute<int64_t>("position", 0));
    return home;
  }

  Scope& place_placeholder(const Node& node, Scope& user) {
    for (Scope* scope = &user; scope != nullptr; scope = scope->outer) {
      if (scope->body == nullptr) continue;
      const LoopParts& parts = scope->body->parts;
      if (node.outputs[0] == parts.counter) return *scope;
      const auto found = std::ranges::find(parts.current, node.outputs[0]);
      if (found == parts.current.end()) continue;
      want_position(*scope->body, found - parts.current.begin());
      return *scope;
    }
    throw Error("lost-tensor", "a value leaves this loop by a way that onnxport cannot follow")
        .at(*node.where)
        .help("hand it on in a local variable");
  }

  size_t group_of(const Node& choice) {
    const auto key = std::pair(recorder_.choice_groups().at(&choice), choice.inputs[0]->id);
    return group_numbers_.try_emplace(key, group_numbers_.size()).first->second;
  }

  /// An If stands where the last of its choices was made, unless a node needs one of them earlier.
  Value* copy_of(Value* value, Scope& user) {
    for (Scope* scope = &user; value != nullptr && scope != nullptr; scope = scope->outer) {
      if (scope->nodes.contains(value->producer)) emit_node(*value->producer, *scope);
      if (const auto found = scope->copies.find(value); found != scope->copies.end())
        return found->second;
    }
    return value;
  }

  /// A copy, because a node that two sides need stands in both.
  Node* add(const Node& like, std::string op, const std::vector<Value*>& inputs,
            const std::vector<Value*>& outputs, Scope& scope) {
    Node* node =
        model_.add_node(std::move(op), mapped(inputs, [&](Value* x) { return copy_of(x, scope); }),
                        like.attributes, mapped(outputs, &Value::type), like.where);
    node->domain = like.domain;
    node->opset = like.opset;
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

  Node* emit_loop(const Node& like, Body& body, Scope& scope) {
    const LoopParts& parts = body.parts;
    Value* going = model_.add_value({DType::Bool, {}});
    const auto own = [&](Value* placeholder) {
      return body.scope->copies[placeholder] = model_.add_value(placeholder->type);
    };
    std::vector<Value*> inputs = {parts.count, recorder_.sizes(DType::Bool, {}, {1}).get()},
                        taken = {own(parts.counter), going},
                        given = {parts.more != nullptr ? parts.more : going};
    std::vector<TensorType> types;
    for (const size_t position : body.positions) {
      given.push_back((parts.next + parts.stacked)[position]);
      types.push_back(given.back()->type);
      if (position >= parts.first.size()) continue;
      inputs.push_back(parts.first[position]);
      taken.push_back(own(parts.current[position]));
      for (Dim& size : types.back().shape) size = model_.unknown_size();
    }
    Node* node = model_.add_node(
        "Loop", mapped(inputs, [&](Value* x) { return copy_of(x, scope); }), {}, types, like.where);
    for (const Node* result : body.results) {
      const auto position = body.positions.find(result->attribute<int64_t>("position", 0));
      Value* output = node->outputs[std::distance(body.positions.begin(), position)];
      output->type = result->outputs[0]->type;
      scope.copies[result->outputs[0]] = output;
    }
    Graph& graph = node->bodies["body"] = emit(*body.scope, given);
    graph.inputs = std::move(taken);
    return node;
  }

  void emit_node(Node& node, Scope& scope) {
    if (node.op == kLoopResult) return emit_node(*node.inputs[0]->producer, scope);
    Group* group = is_choice(&node) ? &scope.groups.at(group_of(node)) : nullptr;
    if (!scope.begun.insert(group != nullptr ? group->choices[0] : &node).second) return;
    if (node.op == kComputedSizes) {
      scope.copies[node.outputs[0]] = copy_of(node.inputs[0], scope);
      return;
    }
    if ((group != nullptr || node.op == kLoop) && depth_ > kDeepestNesting)
      throw Error("too-many-paths", "branches and loops are nested more than {} deep here",
                  kDeepestNesting)
          .at(*node.where)
          .note("protobuf cannot read such a file")
          .help("narrow the ranges, or choose by indexing a tensor");
    Node* emitted = group != nullptr   ? emit_if(*group, scope)
                    : node.op == kLoop ? emit_loop(node, scope.bodies.at(&node), scope)
                                       : add(node, node.op, node.inputs, node.outputs, scope);
    scope.graph.nodes.push_back(emitted);
  }

  Graph emit(Scope& scope, const std::vector<Value*>& outputs) {
    const Setting<int> deeper(depth_, depth_ + 1);
    std::vector<Node*> order(scope.nodes.begin(), scope.nodes.end());
    std::ranges::sort(order, {}, &Node::id);
    for (auto& [number, group] : scope.groups) std::ranges::sort(group.choices, {}, &Node::id);
    for (Node* node : order)
      if (!is_choice(node) || scope.groups.at(group_of(*node)).choices.back() == node)
        emit_node(*node, scope);
    Graph graph = std::move(scope.graph);
    const std::unordered_set<const Node*> own(graph.nodes.begin(), graph.nodes.end());
    for (Value* output : outputs) {
      Value* copy = copy_of(output, scope);
      if (!own.contains(copy->producer) || contains(graph.outputs, copy)) {
        const auto& where =
            output->producer != nullptr ? output->producer->where : recorder_.where();
        graph.nodes.push_back(model_.add_node("Identity", {copy}, {}, {copy->type}, where));
        copy = graph.nodes.back()->outputs[0];
      }
      graph.outputs.push_back(copy);
    }
    return graph;
  }

  Recorder& recorder_;
  Model& model_;
  int depth_ = 0;
  Dependence dependence_;
  std::vector<std::pair<Value*, Scope*>> wanted_;
  std::map<std::pair<size_t, size_t>, size_t> group_numbers_;
};

}  // namespace

Graph schedule(Recorder& recorder, const Vals& outputs) { return Scheduler(recorder).run(outputs); }

}  // namespace onnxport
