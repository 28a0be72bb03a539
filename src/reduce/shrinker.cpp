#include "reduce/shrinker.h"

#include <bit>
#include <unordered_set>

#include "support/progress.h"
#include "verify/inputs.h"

namespace onnxport::reduce {
namespace {

/// The values that `nodes` read, but neither compute nor store.
ValueList taken_by(const NodeList& nodes) {
  ValueList taken;
  std::unordered_set<const Value*> met;
  for (const Node* node : nodes) {
    for (const Value* value : values_read(*node))
      if (!value->constant && !value->sparse && met.insert(value).second) taken.push_back(value);
    met.insert(node->outputs.begin(), node->outputs.end());
  }
  return taken;
}

}  // namespace

bool Shrinker::start(const Model& model, const Feed& feed) {
  if (inferred_.empty()) inferred_ = infer_types(model);
  Specimen whole = cut_out(model, {model.graph.nodes.begin(), model.graph.nodes.end()},
                           known_inputs(model.graph, feed), false, {});
  const auto failure = test(whole, false, is_valid_);
  if (!failure) return false;
  first_ = latest_ = *failure;
  smallest_ = std::move(whole);
  return true;
}

bool Shrinker::fails_on_anything() {
  const Tensor ones = Tensor::of(DType::Float32, {1, 1, 2, 2}, Ints(4, 1));
  Model model;
  model.opsets = {{"", 13}};
  model.ir_version = 7;
  Value* x = model.add_value({});
  x->name = "x";
  Node* node = model.add_node("Abs", {x}, {}, {TensorType::unknown()});
  node->outputs[0]->name = "y";
  Specimen trivial = cut_out(model, {node}, {{x, ones}}, true, {});
  bool is_valid = false;
  const auto failure = test(trivial, false, is_valid);
  return failure && oracle_.are_alike(*failure, first_, false);
}

bool Shrinker::shrink(double seconds) {
  deadline_ = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  try {
    rebase();
    fixed_ = true;
    fixed_ = keeps(nodes_, known_);
    do {
      rebase();
      drop_ends();
      drop_stretches();
    } while (enter_body());
    shrink_sizes();
    return true;
  } catch (const OutOfTime&) {
    return false;
  }
}

std::optional<Failure> Shrinker::test(Specimen& specimen, bool must_be_valid, bool& is_valid) {
  ++attempts_;
  const Expected expected = run_as_written(ScratchFile(*specimen.model, trusted_.interrupt).path(),
                                           specimen.feed, trusted_);
  is_valid = expected.has_value();
  if (must_be_valid && !is_valid) return std::nullopt;
  declare_outputs(*specimen.model, expected ? &*expected : nullptr, inferred_);
  return oracle_.test(ScratchFile(*specimen.model, trusted_.interrupt).path(), specimen.feed,
                      expected);
}

bool Shrinker::keeps(Specimen candidate, bool is_resized) {
  if (std::chrono::steady_clock::now() > deadline_) throw OutOfTime();
  show_step(fmt::format("{} nodes left", count_nodes(smallest_.model->graph)));
  bool is_valid = false;
  const auto failure = test(candidate, is_valid_, is_valid);
  // Cropping can itself break a model, and then only the numbers in the message show it.
  const bool strict = is_resized && !is_valid;
  if (!failure || !oracle_.are_alike(*failure, strict ? latest_ : first_, strict)) return false;
  latest_ = *failure;
  smallest_ = std::move(candidate);
  return true;
}

/// `nodes` are some of `nodes_`, or the body of one.
bool Shrinker::keeps(const NodeList& nodes, Known known) {
  const ValueList taken = taken_by(nodes);
  ValueList missing = taken;
  std::erase_if(missing, [&](const Value* value) { return known.contains(value); });
  if (nodes.empty() || !std::ranges::all_of(missing, [](const Value* v) { return is_tensor(*v); }))
    return false;
  try {
    const Tensors values =
        missing.empty() ? Tensors() : trusted_.compute(*base_.model, missing, known);
    for (size_t i = 0; i < missing.size(); ++i) known.emplace(missing[i], values[i]);
  } catch (const Error& error) {
    if (error.diagnostic.fault == Fault::Usage) throw;
    return false;
  }
  if (!keeps(cut_out(*base_.model, nodes, known, fixed_, inferred_))) return false;
  known_.clear();
  for (const Value* value : taken) known_.emplace(value, known.at(value));
  nodes_ = nodes;
  return true;
}

void Shrinker::rebase() {
  base_ = smallest_;
  nodes_.assign(base_.model->graph.nodes.begin(), base_.model->graph.nodes.end());
  known_ = known_inputs(base_.model->graph, base_.feed);
}

/// Bisects for the earliest node that fails when it is kept with all that leads to it.
void Shrinker::drop_ends() {
  NodeList open = nodes_;
  while (!open.empty()) {
    const Node* middle = open[(open.size() - 1) / 2];
    const NodeList list = nodes_for({middle->outputs.begin(), middle->outputs.end()}, known_);
    const std::unordered_set<const Node*> before(list.begin(), list.end());
    NodeList nodes = nodes_;
    std::erase_if(nodes, [&](const Node* node) { return !before.contains(node); });
    const bool fails = nodes.size() < nodes_.size() && keeps(nodes, known_);
    std::erase_if(
        open, [&](const Node* node) { return node == middle || before.contains(node) != fails; });
  }
}

/// Leaves out halves, then quarters, and at last single nodes until none can go.
void Shrinker::drop_stretches() {
  for (int64_t length = std::bit_floor(nodes_.size() - 1); length > 0;) {
    const size_t before = nodes_.size();
    for (int64_t first = 0; first < std::ssize(nodes_);)
      if (!keeps(part(nodes_, 0, first) + part(nodes_, first + length), known_)) first += length;
    if (length > 1 || nodes_.size() == before) length /= 2;
  }
}

/// Tries each branch, and the first pass of each loop, as the whole model.
bool Shrinker::enter_body() {
  for (const Node* node : NodeList(nodes_)) {
    for (const auto& [key, body] : node->bodies) {
      Known known = known_;
      if (node->op == "Loop" && body.inputs.size() == node->inputs.size() &&
          body.inputs.size() > 1) {
        known.emplace(body.inputs[0], zeros(DType::Int64, {}));
        known.emplace(body.inputs[1], Tensor::of(DType::Bool, {}, Ints{1}));
        for (size_t i = 2; i < body.inputs.size(); ++i) {
          const Value* first = node->inputs[i];
          if (first != nullptr && first->constant) known.emplace(body.inputs[i], *first->constant);
          if (known_.contains(first)) known.emplace(body.inputs[i], known_.at(first));
        }
      }
      if (keeps({body.nodes.begin(), body.nodes.end()}, known)) return true;
    }
  }
  return false;
}

void Shrinker::shrink_sizes() {
  for (const int64_t size : sizes_in(smallest_))
    for (int64_t smaller = 1; smaller < size; smaller *= 2)
      if (keeps(cropped(smallest_, size, smaller), true)) break;
}

}  // namespace onnxport::reduce
