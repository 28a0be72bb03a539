#include "verify/stepping.h"

namespace onnxport {
namespace {

/// What the results of one step may take, judging by the largest so far; likewise its weights.
constexpr size_t kStepBytes = size_t{32} << 20;
constexpr size_t kFewestNodes = 4, kMostNodes = 128;
constexpr int64_t kPassesShown = 4;
constexpr int64_t kSmallestWeight = 2;

/// For each value of the graph itself, the position of the last node that needs it. What is not a
/// tensor cannot be handed from step to step, so it is computed again for each of its readers.
std::unordered_map<const Value*, size_t> last_needs(const Graph& graph) {
  std::unordered_map<const Value*, size_t> last, own;
  for (const Value* output : graph.outputs) last[output] = SIZE_MAX;
  for (size_t position = graph.nodes.size(); position-- > 0;) {
    const Node& node = *graph.nodes[position];
    size_t needed_until = position;
    for (const Value* result : node.outputs) {
      own[result] = last[result];
      if (!is_tensor(*result)) needed_until = std::max(needed_until, last[result]);
    }
    for (const Value* value : values_read(node)) last[value] = std::max(last[value], needed_until);
  }
  return own;
}

bool is_true(const Tensor& flag) { return flag.numel() == 1 && flag.integers()[0] != 0; }

}  // namespace

void SteppedFile::watch(const Feed& feed, const Watcher& watcher) {
  watcher_ = &watcher;
  sightings_.clear();
  inner_.clear();
  stop_.reset();
  shown_ = largest_ = 0;
  known_ = known_inputs(model_.graph, feed);
  for (const Value* input : model_.graph.inputs)
    if (const auto tensor = tensor_of(input)) show(*input, *tensor, {});
  walk(model_.graph);
  known_.clear();
}

std::vector<size_t> SteppedFile::sightings_of(const Value& value) const {
  const auto found = sightings_.find(&value);
  return found == sightings_.end() ? std::vector<size_t>() : found->second;
}

void SteppedFile::walk(const Graph& graph) {
  const auto last = last_needs(graph);
  // These are from an earlier pass.
  std::erase_if(known_, [&](const auto& entry) { return last.contains(entry.first); });
  NodeList waiting;
  const auto run_before = [&](size_t position) {
    if (watcher_ != nullptr) run(waiting);
    waiting.clear();
    std::erase_if(known_, [&](const auto& entry) {
      return last.contains(entry.first) && last.at(entry.first) < position;
    });
  };
  for (size_t position = 0; position < graph.nodes.size() && watcher_ != nullptr; ++position) {
    const Node& node = *graph.nodes[position];
    if (!node.bodies.empty() || is_full(waiting)) run_before(position);
    if (node.op == "If") enter_branch(node);
    if (node.op == "Loop") enter_loop(node);
    waiting.push_back(&node);
  }
  run_before(graph.nodes.size());
}

bool SteppedFile::is_full(const NodeList& nodes) const {
  size_t weights = 0;
  for (const Node* node : nodes)
    for (const Value* input : node->inputs)
      if (input != nullptr && input->constant) weights += input->constant->byte_size();
  // Steps start small, until it is known how large results are.
  return nodes.size() >= std::clamp(shown_, kFewestNodes, kMostNodes) ||
         nodes.size() * largest_ > kStepBytes || weights > kStepBytes;
}

void SteppedFile::run(const NodeList& nodes) {
  ValueList wanted;
  for (const Node* node : nodes) wanted = std::move(wanted) + tensor_results(*node);
  Tensors results;
  try {
    if (!wanted.empty()) results = runner_.compute(model_, wanted, known_);
  } catch (const Error& error) {
    if (error.diagnostic.fault == Fault::Usage) throw;  // such as a full disk
    if (nodes.size() == 1) {
      stop_ = {nodes[0], reads_of(*nodes[0])};
      throw;
    }
    const int64_t half = std::ssize(nodes) / 2;
    run(part(nodes, 0, half));
    return run(part(nodes, half));
  }
  auto next = results.begin();
  for (const Node* node : nodes) {
    const std::vector<size_t> reads = reads_of(*node);
    for (const Value* result : node->outputs) {
      if (is_tensor(*result)) {
        show(*result, *next++, reads);
      } else {
        sightings_[result] = reads;
      }
    }
  }
}

void SteppedFile::enter_branch(const Node& node) {
  const auto cond = tensor_of(node.inputs.at(0));
  if (cond) enter(node, node.bodies.at(is_true(*cond) ? "then_branch" : "else_branch"));
}

void SteppedFile::enter_loop(const Node& node) {
  const Graph& body = node.bodies.at("body");
  const auto count = tensor_of(node.inputs.at(0));
  const int64_t passes = count ? std::min(count->integers().at(0), kPassesShown) : kPassesShown;
  const Tensor always = Tensor::of(DType::Bool, {}, Ints{1});
  // The condition, and then what is carried.
  std::vector<Value*> handed = part(node.inputs, 1);
  for (int64_t pass = 0; pass < passes && watcher_ != nullptr; ++pass) {
    std::vector<std::pair<Tensor, std::vector<size_t>>> inputs{
        {Tensor::of(DType::Int64, {}, Ints{pass}), {}}};
    for (const Value* value : handed) {
      const auto tensor = value == nullptr ? std::optional(always) : tensor_of(value);
      if (!tensor) return;
      inputs.emplace_back(*tensor, value != nullptr ? sightings_of(*value) : std::vector<size_t>());
    }
    if (node.inputs.at(1) != nullptr && !is_true(inputs.at(1).first)) return;
    for (size_t i = 0; i < body.inputs.size(); ++i)
      show(*body.inputs[i], inputs.at(i).first, inputs.at(i).second);
    enter(node, body);
    handed = part(body.outputs, 0, std::ssize(handed));
  }
}

void SteppedFile::enter(const Node& node, const Graph& body) {
  walk(body);
  for (const Value* output : body.outputs) inner_[&node] = inner_[&node] + sightings_of(*output);
}

void SteppedFile::show(const Value& value, const Tensor& tensor, std::vector<size_t> reads) {
  const bool is_weight = value.constant || value.fallback;
  if (!value.constant) known_.insert_or_assign(&value, tensor);
  if (!is_weight) largest_ = std::max(largest_, tensor.byte_size());
  sightings_[&value] = {shown_++};
  const Provenance from{&value, value.producer != nullptr ? value.producer->where : nullptr,
                        std::move(reads), is_weight};
  if (watcher_ != nullptr && !(*watcher_)(tensor, from)) watcher_ = nullptr;
}

std::vector<size_t> SteppedFile::reads_of(const Node& node) {
  std::vector<size_t> reads = std::move(inner_[&node]);
  inner_.erase(&node);
  for (const Value* value : values_read(node)) {
    if (value->constant && !sightings_.contains(value) && is_float(value->constant->dtype()) &&
        value->constant->numel() >= kSmallestWeight)
      show(*value, *value->constant, {});
    reads = std::move(reads) + sightings_of(*value);
  }
  return reads;
}

std::optional<Tensor> SteppedFile::tensor_of(const Value* value) const {
  if (value == nullptr) return std::nullopt;
  const auto found = known_.find(value);
  return found != known_.end() ? found->second : value->constant;
}

}  // namespace onnxport
