// The rules for what must stay in float32.
#include "half/kinds.h"
#include "half/plan.h"
#include "ops/schema.h"

namespace onnxport::half {
namespace {

Reason reason_for(Work work) {
  switch (work) {
    case Work::Norm: return Reason::Norm;
    case Work::Softmax: return Reason::Softmax;
    case Work::Sum:
    case Work::Recurrent: return Reason::Sum;
    case Work::Steep: return Reason::Steep;
    case Work::Positional: return Reason::Position;
    case Work::Deciding: return Reason::Deciding;
    case Work::Other: return Reason::Operator;
    default: return Reason::None;
  }
}

bool has_half_form(const Node& node) {
  const OpSchema::Parameter* result = find_schema(node)->output(0);
  return is_full(node.outputs[0]) && result->allows(DType::Float16) &&
         (node.op == "Cast" || std::ranges::all_of(operands_of(node), is_full));
}

/// The inputs that hold coordinates or angles, of which float16 keeps only three digits.
std::vector<Value*> coordinates_of(const Node& node, Work work) {
  if (node.op == "Resize" || node.op == "Upsample") return part(node.inputs, 1);
  if (work != Work::Positional) return {};
  if (node.op == "DeformConv") return part(node.inputs, 2, 3);
  if (node.op == "NonMaxSuppression") return part(node.inputs, 0, 1);
  if (node.op == "GridSample" || node.op.find("Roi") != std::string::npos)
    return part(node.inputs, 1, 2);
  return node.inputs;
}

/// The inputs whose smallest elements matter, so that none may be flushed to zero.
std::vector<Value*> divisors_of(const Node& node, Work work) {
  if (work != Work::Steep) return {};
  if (node.op == "Div") return part(node.inputs, 1);
  if (node.op == "Pow") {
    const auto& exponent = node.inputs[1]->constant;
    if (exponent && exponent->numel() == 1 && exponent->numbers()[0] >= 1) return {};
    return node.inputs;
  }
  const bool is_steep_at_zero = node.op == "Log" || node.op == "Sqrt" || node.op == "Reciprocal";
  return is_steep_at_zero ? node.inputs : std::vector<Value*>();
}

class Rules {
 public:
  Rules(const Model& model, const std::vector<Peaks>& peaks, const std::vector<Drift>& drifts,
        Weights& weights)
      : plan(model.node_count()),
        peaks_(peaks),
        drifts_(drifts),
        weights_(weights),
        may_be_mask_(model.value_count()),
        is_counted_(model.value_count()),
        feeds_overflow_(model.value_count()),
        sources_(model.value_count()) {
    const auto pass = [&](Passage way) {
      if (is_mask(way.from)) may_be_mask_[way.to->id] = true;
      if (!contains(sources_[way.to->id], way.from)) sources_[way.to->id].push_back(way.from);
    };
    for (int round = 0; round < 2; ++round)
      walk(model.graph, [&](const Node& node) { follow(node); }, pass);
    find_terms_of_large_sums(model.graph);
    std::vector<const Value*> coordinates, divisors;
    walk(model.graph, [&](const Node& node) {
      if (!is_planned(node)) return;
      const Work work = work_of(node);
      plan[node.id] = choice_for(node, work);
      std::ranges::copy(coordinates_of(node, work), std::back_inserter(coordinates));
      std::ranges::copy(divisors_of(node, work), std::back_inserter(divisors));
    });
    keep_makers_of(std::move(coordinates), Reason::Position);
    keep_makers_of(std::move(divisors), Reason::Steep);
  }

  Plan plan;

 private:
  /// Whether it may hold a huge constant, even if no sample made it do so.
  bool is_mask(const Value* value) {
    return may_be_mask_[value->id] ||
           (is_full(value) && value->constant && !is_weight(value) &&
            weights_[value].peak > kLargestSafe) ||
           (is_weight(value) && weights_[value].peak > kLargestHalf);
  }

  bool gives_mask(const Node& node, Work work) {
    if (node.op == "ConstantOfShape")
      return node.attributes.contains("value") &&
             std::ranges::any_of(std::get<Tensor>(node.attributes.at("value")).numbers(),
                                 [](double x) { return std::abs(x) > kLargestSafe; });
    const bool limits = node.op == "Clip" || node.op == "Min" || node.op == "Max";
    const bool scales = node.op == "Add" || node.op == "Sub" || node.op == "Mul" ||
                        node.op == "Div" || node.op == "Sum";
    if (work != Work::Moving && !scales) return false;
    std::vector<Value*> operands = operands_of(node);
    if (node.op == "Div") operands.pop_back();
    return std::ranges::any_of(
        operands, [&](const Value* x) { return !(limits && x->constant) && is_mask(x); });
  }

  /// Whether the node computes with nothing but wide integers and constants.
  bool counts(const Node& node, Work work) const {
    if (node.op == "Range") return true;
    if (work == Work::Product || node.op == "Sin" || node.op == "Cos") return false;
    std::vector<Value*> operands = operands_of(node);
    std::erase_if(operands, [](const Value* x) { return x->constant.has_value(); });
    return !operands.empty() && std::ranges::all_of(operands, [&](const Value* x) {
      return is_counted_[x->id] || (!is_float(x->type.dtype) && size_of(x->type.dtype) >= 4);
    });
  }

  void follow(const Node& node) {
    const Work work = work_of(node);
    if (work == Work::Control || work == Work::Other) return;
    const bool is_masked = gives_mask(node, work), is_count = counts(node, work);
    for (const Value* result : node.outputs) {
      may_be_mask_[result->id] = is_masked;
      is_counted_[result->id] = is_count;
    }
  }

  /// A residual stream that gets large does so in bursts, which other inputs set off in other
  /// layers. So all that is added to it needs the headroom twice.
  void find_terms_of_large_sums(const Graph& graph) {
    std::vector<const Node*> nodes;
    walk(graph, [&](const Node& node) { nodes.push_back(&node); });
    for (auto next = nodes.rbegin(); next != nodes.rend(); ++next) {
      const Node& node = **next;
      const Work work = work_of(node);
      if (!is_ordinary(work)) continue;
      const bool adds = node.op == "Add" || node.op == "Sub" || node.op == "Gemm";
      const size_t result = node.outputs[0]->id;
      const bool is_large = feeds_overflow_[result] || peaks_[result].largest > kLargestSafe;
      if (adds ? is_large : work == Work::Moving && feeds_overflow_[result])
        for (const Value* term : part(operands_of(node), node.op == "Gemm" ? 2 : 0))
          feeds_overflow_[term->id] = true;
    }
  }

  Reason reason_in(const Value* value) {
    if (!is_full(value)) return Reason::None;
    if (is_mask(value)) return Reason::Mask;
    if (value->constant) return weights_[value].fits ? Reason::None : Reason::Underflow;
    const Peaks& peaks = peaks_[value->id];
    if (!peaks.is_measured()) return Reason::Unreached;
    if (peaks.largest * (feeds_overflow_[value->id] ? kHeadroom : 1) > kLargestSafe)
      return Reason::Overflow;
    if (peaks.smallest < kSmallestSafe) return Reason::Underflow;
    const auto [rise, fall] = drifts_[value->id];
    // A value that was always zero may still grow.
    const bool drifts_out = (peaks.largest > 0 ? peaks.largest : 1) * rise > kLargestSafe ||
                            (peaks.largest > 0 && peaks.smallest * fall < kSmallestSafe);
    return drifts_out ? Reason::Growth : Reason::None;
  }

  Choice choice_for(const Node& node, Work work) {
    if (!is_ordinary(work)) {
      const bool takes_weights = work == Work::Recurrent || node.op == "DeformConv";
      return {reason_for(work), !takes_weights};
    }
    if (!has_half_form(node)) return {Reason::Operator, true};
    Reason reason = is_counted_[node.outputs[0]->id] ? Reason::Position : Reason::None;
    for (const Value* value : node.outputs + operands_of(node))
      if (reason == Reason::None) reason = reason_in(value);
    return {reason, reason == Reason::Position};
  }

  /// Goes back from the values, as far as the layers that they come from.
  void keep_makers_of(std::vector<const Value*> values, Reason reason) {
    std::vector<bool> seen(sources_.size());
    while (!values.empty()) {
      const Value* value = values.back();
      values.pop_back();
      if (value == nullptr || !is_float(value->type.dtype) || seen[value->id]) continue;
      seen[value->id] = true;
      std::ranges::copy(sources_[value->id], std::back_inserter(values));
      const Node* node = value->producer;
      const Work work = node != nullptr ? work_of(*node) : Work::Other;
      const bool goes_on =
          work == Work::Moving || work == Work::Arithmetic || work == Work::Reading ||
          work == Work::Positional ||
          (reason == Reason::Position && (work == Work::Steep || work == Work::Sum));
      if (!goes_on) continue;
      Choice& choice = plan[node->id];
      if (is_planned(*node)) choice = {choice.kept == Reason::None ? reason : choice.kept, true};
      std::ranges::copy(operands_of(*node), std::back_inserter(values));
    }
  }

  const std::vector<Peaks>& peaks_;
  const std::vector<Drift>& drifts_;
  Weights& weights_;
  std::vector<bool> may_be_mask_, is_counted_, feeds_overflow_;
  std::vector<std::vector<const Value*>> sources_;  // through the passages of If and Loop
};

}  // namespace

bool is_planned(const Node& node) {
  if (!uses_full(node)) return false;
  const Work work = work_of(node);
  return work != Work::Reading && work != Work::Control;
}

Plan keep_unsafe(const Model& model, const std::vector<Peaks>& peaks,
                 const std::vector<Drift>& drifts, Weights& weights) {
  return Rules(model, peaks, drifts, weights).plan;
}

}  // namespace onnxport::half
