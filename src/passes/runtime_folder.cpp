#include "passes/runtime_folder.h"

namespace onnxport::passes {
namespace {

/// Each failure halves a batch, and costs the start of a runtime.
constexpr int kMostFailures = 200;

bool is_sized(const Value* value) { return value->omitted || bytes_of(value->type); }

/// Whether the result can be of any size, however small the inputs are.
bool can_grow(const Node& node) {
  static const std::unordered_set<std::string_view> ops = {
      "AffineGrid", "BlackmanWindow", "CenterCropPad", "Col2Im",    "ConstantOfShape", "DFT",
      "Expand",     "HammingWindow",  "HannWindow",    "MaxUnpool", "MelWeightMatrix", "OneHot",
      "Pad",        "Range",          "Resize",        "Tile",      "Upsample"};
  return ops.contains(node.op);
}

/// Copies nodes into a model of their own.
class Excerpt {
 public:
  explicit Excerpt(const std::unordered_map<const Value*, Value*>& folded) : folded_(folded) {}

  void add(const Node& node) {
    Node* copy = model.add_node(
        node.op, mapped(node.inputs, [&](const Value* input) { return copy_of(input); }),
        node.attributes, mapped(node.outputs, &Value::type));
    copy->opset = node.opset;
    copy->domain = node.domain;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      copy->outputs[i]->omitted = node.outputs[i]->omitted;
      copies_[node.outputs[i]] = copy->outputs[i];
    }
    model.graph.nodes.push_back(copy);
  }

  Value* copy_of(const Value* value) {
    if (value == nullptr) return nullptr;
    Value*& copy = copies_[value];
    if (copy != nullptr) return copy;
    const Value* constant = value->constant ? value : folded_.at(value);
    copy = model.add_constant(constant->constant.value());
    copy->elements = constant->elements;
    return copy;
  }

  Model model;

 private:
  const std::unordered_map<const Value*, Value*>& folded_;
  std::unordered_map<const Value*, Value*> copies_;
};

bool is_small_enough(const Rewriter& rewriter, const Node& node, double bytes) {
  return bytes <= rewriter.options().most_folded_bytes && rewriter.is_worth_storing(node, bytes);
}

/// The lowest integer over -1 stops the process, and so may a division by 0.
bool may_trap(const Node& node) {
  if ((node.op != "Div" && node.op != "Mod") || node.inputs.size() != 2) return false;
  const Value* divisor = node.inputs[1];
  if (divisor == nullptr || is_float(divisor->type.dtype)) return false;
  return !divisor->constant || !is_plain(divisor->type.dtype) ||
         std::ranges::any_of(divisor->constant->integers(),
                             [](int64_t n) { return n == 0 || n == -1; });
}

}  // namespace

bool RuntimeFolder::fold() {
  if (!rewriter_.options().evaluate || rewriter_.options().skipped.contains("fold-constants"))
    return false;
  std::vector<Node*> nodes;
  for_each_node(rewriter_.model().graph, [&](Node& node) { nodes.push_back(&node); });
  progressed_ = false;
  fold(nodes);
  return progressed_;
}

bool RuntimeFolder::is_ready(const Node& node, const std::unordered_set<const Node*>& batch) const {
  const auto is_constant = [&](const Value* x) { return x == nullptr || x->constant; };
  const auto is_available = [&](const Value* x) {
    return is_constant(x) || batch.contains(x->producer) || folded_.contains(x);
  };
  if (!std::ranges::all_of(node.inputs, is_available) || refused_.contains(&node) ||
      !is_foldable(node, rewriter_.model()) || may_trap(node))
    return false;
  // Once its inputs are constants, a later sweep can tell its size.
  if (!std::ranges::all_of(node.outputs, is_sized) && can_grow(node))
    return std::ranges::all_of(node.inputs, is_constant);
  double bytes = 0;
  for (Value* result : node.outputs)
    if (rewriter_.uses(result) > 0) bytes += bytes_of(result->type).value_or(0);
  return is_small_enough(rewriter_, node, bytes);
}

/// The results that other nodes read. Nodes that lead to none that a runtime can hand over go.
std::vector<Value*> RuntimeFolder::wanted_from(std::vector<Node*>& batch) const {
  std::unordered_map<const Value*, size_t> inner_uses;
  std::unordered_set<const Node*> needed;
  std::vector<Value*> wanted;
  for (auto next = batch.rbegin(); next != batch.rend(); ++next) {
    for (Value* result : (*next)->outputs) {
      if (rewriter_.uses(result) <= inner_uses[result] || !is_plain(result->type.dtype)) continue;
      wanted.push_back(result);
      needed.insert(*next);
    }
    if (!needed.contains(*next)) continue;
    for (const Value* input : (*next)->inputs) {
      if (input == nullptr) continue;
      ++inner_uses[input];
      needed.insert(input->producer);
    }
  }
  std::erase_if(batch, [&](const Node* node) { return !needed.contains(node); });
  return wanted;
}

void RuntimeFolder::fold(Nodes candidates) {
  std::vector<Node*> batch;
  std::unordered_set<const Node*> members;
  for (Node* node : candidates) {
    if (!is_ready(*node, members)) continue;
    batch.push_back(node);
    members.insert(node);
  }
  const std::vector<Value*> wanted = wanted_from(batch);
  if (wanted.empty() || failures_ >= kMostFailures) return;
  Excerpt excerpt(folded_);
  for (const Node* node : batch) excerpt.add(*node);
  excerpt.model.graph.outputs = mapped(wanted, [&](const Value* x) { return excerpt.copy_of(x); });
  rewriter_.options().interrupt();
  const auto results = rewriter_.options().evaluate(excerpt.model);
  if (!results || results->size() != wanted.size()) {
    ++failures_;
    if (batch.size() == 1) return void(refused_.insert(batch[0]));
    fold(Nodes(batch).first(batch.size() / 2));
    return fold(Nodes(batch).subspan(batch.size() / 2));
  }
  progressed_ = true;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const Tensor& tensor = (*results)[i];
    const Node& producer = *wanted[i]->producer;
    if (tensor.dtype() == wanted[i]->type.dtype &&
        is_small_enough(rewriter_, producer, static_cast<double>(tensor.byte_size()))) {
      rewriter_.replace(wanted[i],
                        folded_[wanted[i]] = rewriter_.model().add_constant(tensor.copy()));
    } else {
      refused_.insert(&producer);
    }
  }
}

}  // namespace onnxport::passes
