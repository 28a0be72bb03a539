#include "passes/rewriter.h"

#include <cmath>
#include <utility>

#include "ops/schema.h"
#include "passes/passes.h"
#include "passes/rules.h"

namespace onnxport::passes {
namespace {

constexpr size_t kNodesBetweenInterrupts = 4096;
/// Rules may act on what rules build. Beyond this depth, that is left to the next sweep.
constexpr int kMostNestedRules = 16;

template <typename T>
T& grown_to(std::vector<T>& list, size_t index) {
  if (index >= list.size()) list.resize(index + 1);
  return list[index];
}

const std::vector<Expr>* elements_given_by(const Node& node) {
  return node.outputs.size() == 1 && node.outputs[0]->elements ? &*node.outputs[0]->elements
                                                               : nullptr;
}

/// Unlike `==`, this tells -0 from 0.
bool same_attribute(const Attributes::value_type& a, const Attributes::value_type& b) {
  const auto same_sign = [](double x, double y) { return std::signbit(x) == std::signbit(y); };
  if (a != b) return false;
  if (const auto* list = std::get_if<std::vector<double>>(&a.second))
    return std::ranges::equal(*list, std::get<std::vector<double>>(b.second), same_sign);
  const auto* number = std::get_if<double>(&a.second);
  return number == nullptr || same_sign(*number, std::get<double>(b.second));
}

size_t hash_of(const Attribute& attribute) {
  return std::visit(
      []<typename Held>(const Held& held) -> size_t {
        if constexpr (std::is_same_v<Held, Ints>) {
          return std::accumulate(held.begin(), held.end(), size_t{0},
                                 [](size_t hash, int64_t n) { return hash * 31 + n; });
        } else if constexpr (std::is_default_constructible_v<std::hash<Held>>) {
          return std::hash<Held>()(held);
        } else {
          return 0;
        }
      },
      attribute);
}

}  // namespace

bool is_repeatable(const Node& node) {
  if (node.op.starts_with("Random") || node.op == "Bernoulli" || node.op == "Multinomial")
    return false;
  if (node.op == "Dropout" && is_training(node)) return false;
  return node.bodies.empty() && find_schema(node) != nullptr;
}

bool is_foldable(const Node& node, const Model& model) {
  // Runtimes find quantized weights by this operator, and a sparse Constant is small only as it is.
  const bool is_storage =
      node.op == "Constant" || (node.op == "DequantizeLinear" && !model.graph.inputs.empty());
  return !is_storage && is_repeatable(node);
}

std::optional<double> bytes_of(const TensorType& type) {
  if (!type.ranked || bits_of(type.dtype) == 0 ||
      !std::ranges::all_of(type.shape, &Expr::is_constant))
    return std::nullopt;
  double bits = static_cast<double>(bits_of(type.dtype));
  for (const Dim size : type.shape) bits *= size.number();
  return bits / 8;
}

Rewriter::Rewriter(Model& model, Facts& any_sizes, Facts& declared, const SimplifyOptions& options,
                   Types types)
    : Propagator(model, any_sizes), declared_(declared), options_(options), types_(types) {}

bool Rewriter::sweep() {
  for_each_graph(model().graph, [&](Graph& graph) {
    for (Node* node : graph.nodes)
      for (Value*& input : node->inputs) input = replacement_of(input);
    for (Value*& output : graph.outputs) output = replacement_of(output);
  });
  remove_dead_nodes(model());
  count_uses();
  changed_ = false;
  visible_.reserve(model().graph.nodes.size());
  visit(model().graph);
  return changed_;
}

void Rewriter::count_uses() {
  uses_.assign(model().value_count(), 0);
  for_each_graph(model().graph, [&](Graph& graph) {
    for (Node* node : graph.nodes)
      for (Value* input : node->inputs) add_uses(resolve(input), 1);
    for (Value* output : graph.outputs) add_uses(resolve(output), 1);
  });
}

void Rewriter::add_uses(const Value* value, int64_t count) {
  if (value != nullptr) grown_to(uses_, value->id) += count;
}

Value* Rewriter::replacement_of(Value* value) const {
  while (value != nullptr && value->id < replacements_.size() &&
         replacements_[value->id] != nullptr)
    value = replacements_[value->id];
  return value;
}

Value* Rewriter::resolve(Value* value) {
  value = replacement_of(value);
  if (value == nullptr || !value->constant || options_.skipped.contains(kShareConstants))
    return value;
  Value* first = constants_.first_equal_to(value);
  if (first != value) replace(value, first);
  return first;
}

void Rewriter::replace(Value* old, Value* value) {
  value = resolve(value);
  if (value->name.empty()) {
    value->name = old->name;
    if (!value->declared) value->declared = old->declared;
  }
  grown_to(replacements_, old->id) = value;
  add_uses(value, static_cast<int64_t>(uses(old)));
}

bool Rewriter::is_worth_storing(const Node& node, double bytes) const {
  // Each reader of a constant may spend its share of it.
  double allowed = options_.most_added_bytes;
  for (Value* input : node.inputs)
    if (input != nullptr)
      allowed +=
          bytes_of(input->type).value_or(0) / static_cast<double>(std::max<size_t>(uses(input), 1));
  return bytes <= allowed;
}

void Rewriter::visit(Graph& graph) {
  Graph* outer = std::exchange(graph_, &graph);
  for (Node* node : std::exchange(graph.nodes, {})) {
    if (++placed_ % kNodesBetweenInterrupts == 0) options_.interrupt();
    place(*node);
  }
  for (Value*& output : graph.outputs) output = resolve(output);
  graph_ = outer;
  if (outer == nullptr) return visible_.clear();
  for (Node* node : graph.nodes)
    if (const auto found = visible_.find(node); found != visible_.end() && *found == node)
      visible_.erase(found);
}

void Rewriter::place(Node& node) {
  for (Value*& input : node.inputs) input = resolve(input);
  if (inline_decided_branch(node)) return;
  for (auto& [name, body] : node.bodies) visit(body);
  if (types_ == Types::Infer || root_ != nullptr) infer_types(node);
  infer_elements(node);
  if (share(node) || apply_rules(node)) return;
  if (is_repeatable(node)) visible_.insert(&node);
  grown_to(homes_, node.id) = graph_;
  graph_->nodes.push_back(&node);
}

bool Rewriter::inline_decided_branch(Node& node) {
  if (node.op != "If" || node.inputs.size() != 1 || node.inputs[0] == nullptr) return false;
  if (options_.skipped.contains(kDecideBranches)) return false;
  const auto& condition = node.inputs[0]->constant;
  if (!condition || condition->dtype() != DType::Bool || condition->numel() != 1) return false;
  const auto taken =
      node.bodies.find(condition->integers()[0] != 0 ? "then_branch" : "else_branch");
  if (taken == node.bodies.end() || !taken->second.inputs.empty() ||
      taken->second.outputs.size() != node.outputs.size())
    return false;
  for (Node* inner : taken->second.nodes) place(*inner);
  drop(node, taken->second.outputs);
  return true;
}

bool Rewriter::share(Node& node) {
  const auto found = visible_.find(&node);
  if (found == visible_.end() || !is_repeatable(node) || options_.skipped.contains(kShareNodes))
    return false;
  drop(node, (*found)->outputs);
  return true;
}

bool Rewriter::apply_rules(Node& node) {
  const std::vector<const Rule*>& rules = rules_for(node.op);
  const auto is_read = [&](Value* result) { return uses(result) > 0; };
  if (!is_current(node) || std::any_of(node.outputs.begin() + 1, node.outputs.end(), is_read))
    return false;
  if (nested_rules_ == kMostNestedRules) return false;
  ++nested_rules_;
  const Op root(&node);
  const Node* outer = std::exchange(root_, &node);
  Val simpler;
  for (auto rule = rules.begin(); rule != rules.end() && !simpler; ++rule) {
    if (options_.skipped.contains((*rule)->name) || (options_.exact && (*rule)->rounds)) continue;
    try {
      simpler = (*rule)->apply(root);
      changed_rounding_ |= simpler && (*rule)->rounds;
    } catch (const std::exception&) {
      continue;  // an odd node stays as it is
    }
  }
  root_ = outer;
  --nested_rules_;
  if (!simpler) return false;
  // A new node may be typed with less knowledge than the one that it replaces.
  const bool is_new = simpler->producer != nullptr && uses(simpler) == 0 && !simpler->elements;
  if (is_new && root.result()->type.ranked) simpler->type = root.result()->type;
  drop(node, {simpler.get()});
  return true;
}

void Rewriter::drop(Node& node, const std::vector<Value*>& results) {
  for (size_t i = 0; i < results.size(); ++i) replace(node.outputs[i], results[i]);
  for (const Value* input : node.inputs) add_uses(input, -1);
  changed_ = true;
}

Vals Rewriter::node(const std::string& op, const Vals& inputs, Attributes attributes,
                    size_t results) {
  Node* added = model().add_node(op, mapped(inputs, &Val::get), std::move(attributes),
                                 std::vector(results, TensorType::unknown()), root_->where);
  added->opset = std::max(kOpset, options_.opset);
  return build(*added);
}

Val Rewriter::variant_of(const Node& like, const Vals& inputs, Attributes attributes) {
  Node* added = model().add_node(like.op, mapped(inputs, &Val::get), std::move(attributes),
                                 {TensorType::unknown()}, like.where);
  added->name = like.name;
  added->opset = like.opset;
  added->extras = like.extras;
  return build(*added)[0];
}

Vals Rewriter::build(Node& node) {
  for (Value*& input : node.inputs) add_uses(input = resolve(input), 1);
  place(node);
  return mapped(node.outputs, [&](Value* result) { return Val(resolve(result)); });
}

size_t Rewriter::Alike::operator()(const Node* node) const {
  size_t hash = 0;
  const auto add = [&](size_t part) { hash = hash * 1000003 + part; };
  if (const auto* elements = elements_given_by(*node)) {
    for (const Expr element : *elements) add(element.hash());
    return hash;
  }
  add(std::hash<std::string>()(node->op));
  for (const Value* input : node->inputs) add(input != nullptr ? input->id : 0);
  for (const auto& [name, attribute] : node->attributes) add(hash_of(attribute));
  return hash;
}

bool Rewriter::Alike::operator()(const Node* a, const Node* b) const {
  const auto *ours = elements_given_by(*a), *theirs = elements_given_by(*b);
  if (ours != nullptr || theirs != nullptr)
    return ours != nullptr && theirs != nullptr && *ours == *theirs &&
           a->outputs[0]->type == b->outputs[0]->type;
  return a->op == b->op && a->inputs == b->inputs && find_schema(*a) == find_schema(*b) &&
         std::ranges::equal(a->outputs, b->outputs, {}, &Value::omitted, &Value::omitted) &&
         std::ranges::equal(a->attributes, b->attributes, same_attribute);
}

}  // namespace onnxport::passes
