#include "targets/provenance.h"

#include <ranges>
#include <unordered_set>

namespace onnxport::targets {
namespace {

using Ops = std::vector<std::string_view>;

/// Index arithmetic is shallow, and the limit keeps shared operands from costing exponential time.
constexpr int kDeepest = 12;

const Ops kNeverNegative = {"Abs",     "ArgMax", "ArgMin", "NonMaxSuppression",
                            "NonZero", "Relu",   "Shape",  "Size"};
/// These keep the signs of their first input.
const Ops kKeepingSigns = {
    "Cast",           "Ceil",     "CumSum",   "Expand",    "Flatten",   "Floor",     "Gather",
    "GatherElements", "GatherND", "Identity", "ReduceMax", "ReduceMin", "ReduceSum", "Reshape",
    "Round",          "Slice",    "Split",    "Squeeze",   "Tile",      "Transpose", "Unsqueeze"};

bool may_be_negative(const Value* x, int depth) {
  if (x == nullptr || depth > kDeepest) return true;
  if (x->type.dtype == DType::Bool) return false;
  if (x->constant)
    return !is_plain(x->type.dtype) ||
           std::ranges::any_of(x->constant->numbers(), [](double each) { return each < 0; });
  if (x->producer == nullptr) return true;
  const Node& node = *x->producer;
  const auto input = [&](size_t i) {
    return i >= node.inputs.size() || may_be_negative(node.inputs[i], depth + 1);
  };
  const auto is = [&](const Ops& ops) { return contains(ops, node.op); };
  const Ints all = iota(0, std::ssize(node.inputs));
  if (is(kNeverNegative)) return false;
  if (is(kKeepingSigns)) return input(0);
  if (is({"Add", "Concat", "Div", "Min", "Mul"})) return std::ranges::any_of(all, input);
  if (is({"Max"})) return std::ranges::all_of(all | std::views::reverse, input);
  if (is({"Mod"})) return input(node.attributes.contains("fmod") ? 0 : 1) || input(1);
  if (is({"Clip"}))
    return (input(1) && input(0)) || (all.size() > 2 && node.inputs[2] != nullptr && input(2));
  if (is({"Range"})) return input(0) || input(2);
  if (is({"Where"}) && all.size() == 3) {
    // Before opset 12, the larger of two integers is Where(a < b, b, a).
    const Node* test = node.inputs[0] != nullptr ? node.inputs[0]->producer : nullptr;
    const bool is_max = test != nullptr && test->op == "Less" &&
                        test->inputs == std::vector{node.inputs[2], node.inputs[1]};
    return is_max ? input(1) && input(2) : input(1) || input(2);
  }
  return !is({"TopK"}) || x == node.outputs[0];
}

bool is_always_true(const Value* x, const Value* given) {
  while (x != nullptr && x->producer != nullptr && x->producer->op == "Identity")
    x = x->producer->inputs.at(0);
  return x == nullptr || x == given || (x->constant && x->constant->integers() == Ints{1});
}

}  // namespace

bool may_be_negative(const Value& x) { return may_be_negative(&x, 0); }

Values shaping_inputs(const Node& node) {
  static const std::map<std::string_view, Ints> kPositions = {
      {"ConstantOfShape", {0}}, {"Expand", {1}},  {"OneHot", {1}},    {"Pad", {1}},
      {"Range", {0, 1, 2}},     {"Reshape", {1}}, {"Resize", {2, 3}}, {"Slice", {1, 2, 3, 4}},
      {"Split", {1}},           {"Tile", {1}},    {"TopK", {1}}};
  const auto positions = kPositions.find(node.op);
  Values found;
  for (const int64_t i : positions != kPositions.end() ? positions->second : Ints{})
    if (i < std::ssize(node.inputs) && node.inputs[i] != nullptr) found.push_back(node.inputs[i]);
  return found;
}

Values sources_of(Values values) {
  std::unordered_set<const Value*> seen = {nullptr};
  Values found;
  while (!values.empty()) {
    const Value* x = values.back();
    values.pop_back();
    if (!seen.insert(x).second) continue;
    found.push_back(x);
    const Node* node = x->producer;
    if (x->constant || node == nullptr || node->op == "Shape" || node->op == "Size") continue;
    values.insert(values.end(), node->inputs.begin(), node->inputs.end());
    for (const auto& [name, body] : node->bodies)
      values.insert(values.end(), body.outputs.begin(), body.outputs.end());
  }
  return found;
}

bool has_shapes_by_pass(const Graph& body) {
  Values shaping;
  for_each_node(body,
                [&](const Node& node) { shaping = std::move(shaping) + shaping_inputs(node); });
  return std::ranges::any_of(sources_of(shaping),
                             [&](const Value* x) { return contains(body.inputs, x); });
}

bool may_stop_early(const Node& loop) {
  const Graph& body = loop.bodies.at("body");
  return !is_always_true(loop.inputs.at(1), nullptr) ||
         !is_always_true(body.outputs.at(0), body.inputs.at(1));
}

Ints unfed_inputs(const Node& loop) {
  const Graph& body = loop.bodies.at("body");
  const auto is_endless = [](const Value* count) {
    return count->constant && count->constant->numel() == 1 &&
           count->constant->numbers()[0] >= INT32_MAX;
  };
  Ints found;
  for (const int64_t i : {0, 1}) {
    if (loop.inputs.at(i) != nullptr && !is_endless(loop.inputs[i])) continue;
    // Only some runtimes let the body end a loop that was given no condition.
    bool is_read = contains(body.outputs, body.inputs.at(i)) || (i == 1 && may_stop_early(loop));
    for_each_node(body,
                  [&](const Node& node) { is_read |= contains(node.inputs, body.inputs[i]); });
    if (is_read) found.push_back(i);
  }
  return found;
}

}  // namespace onnxport::targets
