#include "opset/calls.h"

#include "opset/copier.h"

namespace onnxport::opset {
namespace {

/// Only functions that call themselves, or each other many times over, go beyond these.
constexpr int kDeepestCall = 100;
constexpr size_t kMostCopiedNodes = 4'000'000;

/// A function's body as one call means it.
class Instance : public Copier {
 public:
  Instance(Model& model, const Function& function, const Node& call)
      : Copier(model), function_(function), call_(call) {}

  std::vector<Node*> nodes() {
    const Graph& body = function_.graph;
    for (size_t i = 0; i < body.inputs.size(); ++i)
      map(body.inputs[i], i < call_.inputs.size() ? call_.inputs[i] : nullptr);
    std::vector<Node*> nodes = copy(body.nodes);
    for (size_t i = 0; i < std::min(body.outputs.size(), call_.outputs.size()); ++i)
      if (!call_.outputs[i]->omitted)
        nodes.push_back(link(model(), copy_of(body.outputs[i]), call_.outputs[i], call_));
    return nodes;
  }

 private:
  void bind(Node& node, const std::string& key, const Attribute& value) override {
    const auto* reference = std::get_if<AttributeReference>(&value);
    if (reference == nullptr) {
      node.attributes[key] = value;
    } else if (call_.attributes.contains(reference->name)) {
      node.attributes[key] = call_.attributes.at(reference->name);
    } else if (call_.bodies.contains(reference->name)) {
      node.bodies[key] = copy(call_.bodies.at(reference->name));
    } else if (function_.defaults.contains(reference->name)) {
      node.attributes[key] = function_.defaults.at(reference->name);
    }
  }

  const Function& function_;
  const Node& call_;
};

class Inliner {
 public:
  Inliner(Model& model, const std::vector<const Function*>& functions)
      : model_(model), node_limit_(model.node_count() + kMostCopiedNodes) {
    for (const Function* function : functions) choose(*function);
    for (size_t before = 0; before != chosen_.size();) {
      before = chosen_.size();
      for (const Function& caller : model.functions)
        for_each_node(caller.graph, [&](const Node& node) {
          if (chosen_.contains({node.op, node.overload})) choose(caller);
        });
    }
  }

  void run() {
    model_.graph.nodes = expanded(model_.graph.nodes, 0);
    std::erase_if(model_.functions, [&](const Function& function) {
      return chosen_.contains({function.op, function.overload});
    });
  }

 private:
  void choose(const Function& function) {
    chosen_[{function.op, function.overload}] = &function;
    model_.opsets.insert(function.opsets.begin(), function.opsets.end());
  }

  std::vector<Node*> expanded(const std::vector<Node*>& nodes, int depth) {
    std::vector<Node*> result;
    for (Node* node : nodes) {
      const auto called = chosen_.find({node->op, node->overload});
      if (called == chosen_.end()) {
        for (auto& [key, body] : node->bodies) body.nodes = expanded(body.nodes, depth);
        result.push_back(node);
        continue;
      }
      if (depth > kDeepestCall || model_.node_count() > node_limit_)
        throw Error("unsupported-opset", "the calls of `{}` have no end in sight", node->op);
      for (Node* each : expanded(Instance(model_, *called->second, *node).nodes(), depth + 1))
        result.push_back(each);
    }
    return result;
  }

  Model& model_;
  size_t node_limit_;
  std::map<std::pair<std::string, std::string>, const Function*> chosen_;
};

}  // namespace

void inline_calls(Model& model, const std::vector<const Function*>& functions) {
  Inliner(model, functions).run();
}

void inline_all_calls(Model& model) {
  inline_calls(model, mapped(model.functions, [](const Function& each) { return &each; }));
}

}  // namespace onnxport::opset
