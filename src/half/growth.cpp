#include "half/growth.h"

#include <cmath>

#include "half/kinds.h"
#include "onnx/declarations.h"

namespace onnxport::half {
namespace {

/// The power of each size to which a magnitude is proportional, at most. Those of 0 are left out.
using Growth = std::map<std::string, double>;

/// Stands for the passes of a loop that has no count.
constexpr const char* kPasses = "?passes";
/// A long chain of nodes with unknown shapes would gather ever more anonymous sizes.
constexpr size_t kMostSizes = 16;

template <typename Combine>
Growth combined(Growth a, const Growth& b, Combine combine) {
  for (const auto& entry : b) a.try_emplace(entry.first, 0);
  for (auto& [size, power] : a) power = combine(power, b.contains(size) ? b.at(size) : 0);
  std::erase_if(a, [](const auto& entry) { return entry.second == 0; });
  return a.size() > kMostSizes ? Growth{{kPasses, 1}} : a;
}

Growth faster(const Growth& a, const Growth& b) {
  return combined(a, b, [](double x, double y) { return std::max(x, y); });
}

/// That of `a` times `b` to the power of `exponent`.
Growth times(const Growth& a, const Growth& b, double exponent = 1) {
  return combined(a, b, [&](double x, double y) { return x + exponent * y; });
}

Growth fastest(const std::vector<Growth>& all) {
  return all.empty() ? Growth() : std::accumulate(all.begin() + 1, all.end(), all[0], faster);
}

Growth product_of(const std::vector<Growth>& all) {
  Growth total;
  for (const Growth& each : all) total = times(total, each);
  return total;
}

bool is_among(const Node& node, std::initializer_list<std::string_view> ops) {
  return contains(ops, node.op);
}

bool is_modest(double limit) { return std::abs(limit) <= kLargestSafe; }
bool is_modest_constant(const Value* limit) {
  return limit != nullptr && limit->constant && limit->constant->numel() == 1 &&
         is_modest(limit->constant->numbers()[0]);
}

/// Whether the results stay within bounds, however large the operands are.
bool is_bounded(const Node& node, Work work) {
  if (node.op == "Clip")
    return node.inputs.size() == 3 ? std::ranges::all_of(part(node.inputs, 1), is_modest_constant)
                                   : is_modest(node.attribute("min", HUGE_VAL)) &&
                                         is_modest(node.attribute("max", HUGE_VAL));
  return work == Work::Softmax || work == Work::Recurrent ||
         (work == Work::Norm && node.op != "BatchNormalization") ||
         is_among(node, {"Atan", "Cos", "Erf", "HardSigmoid", "Log", "Sigmoid", "Sign", "Sin",
                         "Softsign", "Tanh"});
}

/// The sizes that a Shape gives, or that a Slice or a Gather takes from one.
std::optional<Dims> sizes_in(const Node& node) {
  if (node.op == "Shape" && node.inputs[0]->type.ranked)
    return part(node.inputs[0]->type.shape, node.attribute<int64_t>("start", 0),
                node.attribute<int64_t>("end", INT64_MAX));
  const Node* source = is_among(node, {"Slice", "Gather"}) ? node.inputs[0]->producer : nullptr;
  const auto all = source != nullptr && source->op == "Shape" && work_of(*source) != Work::Other
                       ? sizes_in(*source)
                       : std::nullopt;
  if (!all || node.inputs.size() > 4) return std::nullopt;
  const auto list = [&](size_t position, const std::string& key) {
    if (position >= node.inputs.size()) return node.attribute<Ints>(key, {});
    return node.inputs[position]->constant ? node.inputs[position]->constant->integers() : Ints();
  };
  const Ints starts = list(1, "starts"), ends = list(2, "ends");
  if (starts.size() != 1) return std::nullopt;
  if (node.op == "Gather") return part(part(*all, starts[0]), 0, 1);
  return ends.size() == 1 ? std::optional(part(*all, starts[0], ends[0])) : std::nullopt;
}

/// From the input at `position` or else the attribute; nothing if it is not constant.
std::optional<int64_t> axis_of(const Node& node, size_t position, int64_t otherwise) {
  if (position >= node.inputs.size() || node.inputs[position] == nullptr)
    return node.attribute<int64_t>("axis", otherwise);
  const auto& axis = node.inputs[position]->constant;
  return axis && axis->numel() == 1 ? std::optional(axis->integers()[0]) : std::nullopt;
}

bool scatters_sums(const Node& node) {
  return node.op.starts_with("Scatter") && node.attribute<std::string>("reduction", "") == "add";
}

/// Whether `total` is `before` with something added, and otherwise only moved or rectified.
bool adds_to(const Value* total, const Value* before, bool has_added = false, int steps = 8) {
  if (total == before) return has_added;
  const Node* node = total->producer;
  if (steps == 0 || node == nullptr) return false;
  const Work work = work_of(*node);
  const bool adds = is_among(*node, {"Add", "Sub", "Sum"}) || scatters_sums(*node);
  const bool keeps = work == Work::Moving || is_among(*node, {"Elu", "Gelu", "LeakyRelu", "PRelu"});
  return (adds || (keeps && !is_bounded(*node, work))) &&
         std::ranges::any_of(operands_of(*node), [&](const Value* x) {
           return adds_to(x, before, has_added || adds, steps - 1);
         });
}

class Tracker {
 public:
  Tracker(const Model& model, const std::vector<Sample>& samples, const Ranges& ranges)
      : growths_(model.value_count()),
        are_shares_(model.value_count()),
        are_zeros_(model.value_count()),
        ranges_(ranges) {
    for (const Sample& sample : samples)
      for (const auto& [name, size] : sample.sizes.sizes()) note_size(Expr::symbol(name), size);
    for (const Value* input : model.graph.inputs) note_axes(*input, samples);
    for (int round = 0; round < 2; ++round)
      walk(
          model.graph, [&](const Node& node) { visit(node); },
          [&](Passage way) { raise(way.to, of(way.from)); });
  }

  Drift drift(const Growth& growth) const {
    Drift drift;
    for (const auto& [size, power] : growth) {
      const auto known = stretches_.find(size);
      // What an unknown size divides is most often scaled by a fixed width.
      if (power > 0)
        drift.rise *= known != stretches_.end() ? std::pow(known->second, power) : HUGE_VAL;
      if (power < 0 && known != stretches_.end()) drift.fall *= std::pow(known->second, power);
    }
    return drift;
  }

  std::vector<Drift> drifts() const {
    return mapped(growths_, [&](const Growth& growth) { return drift(growth); });
  }

 private:
  void note_size(Dim symbol, int64_t seen) {
    const auto range = ranges_.find(symbol.name());
    const bool is_open = range == ranges_.end() || range->second.high == Range::kUnbounded;
    const double highest = is_open ? HUGE_VAL : static_cast<double>(range->second.high);
    const double stretch = std::max(highest / std::max<int64_t>(seen, 1), 1.0);
    double& least = stretches_.try_emplace(name_of(symbol), stretch).first->second;
    least = std::min(least, stretch);
  }

  /// In a file that was read, each open axis has a symbol of its own. Those with one label are
  /// taken to grow together.
  void note_axes(const Value& input, const std::vector<Sample>& samples) {
    const Dims& shape = input.type.shape;
    const Declaration declaration = declaration_of(input);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].kind() != Kind::Symbol || !is_anonymous(shape[axis])) continue;
      if (const std::string& label = declaration.shape->at(axis).label; !label.empty())
        labels_[shape[axis].name()] = label;
      for (const Sample& sample : samples)
        for (const auto& [name, tensor] : sample.feed)
          if (name == input.name) note_size(shape[axis], tensor.shape().at(axis));
    }
  }

  std::string name_of(Dim symbol) const {
    return labels_.contains(symbol.name()) ? labels_.at(symbol.name()) : symbol.name();
  }

  Growth of(Expr e) const {
    const auto parts = [&] { return mapped(e.args(), [&](Expr arg) { return of(arg); }); };
    if (e.sort() == Sort::Bool) return {};
    switch (e.kind()) {
      case Kind::Symbol: return {{name_of(e), 1}};
      case Kind::Product:
      case Kind::RealMul: return product_of(parts());
      case Kind::FloorDiv:
      case Kind::RealDiv: return times(of(e.arg(0)), of(e.arg(1)), -1);
      case Kind::RealPow:
        return times({}, of(e.arg(0)), e.arg(1).is_constant() ? e.arg(1).number() : 1);
      case Kind::RealCall: return times({}, of(e.arg(0)), e.name() == "sqrt" ? 0.5 : 1);
      default: return fastest(parts());
    }
  }

  Growth of(const std::vector<Expr>& elements) const {
    return fastest(mapped(elements, [&](Expr e) { return of(e); }));
  }
  const Growth& of(const Value* value) const { return growths_[value->id]; }
  Growth count_of(const Dims& shape) const {
    return product_of(mapped(shape, [&](Dim size) { return of(size); }));
  }
  Growth count_of(const Value* value) const { return count_of(value->type.shape); }
  void raise(const Value* value, const Growth& growth) {
    growths_[value->id] = faster(of(value), growth);
  }

  /// That of the count if the axis is not known.
  Growth length_of(const Value* value, std::optional<int64_t> axis) const {
    return axis ? of(part(part(value->type.shape, *axis), 0, 1)) : count_of(value);
  }

  /// How the number of terms in each of the node's sums grows.
  Growth terms_of(const Node& node) const {
    const std::vector<Value*> operands = operands_of(node);
    if (std::ranges::any_of(operands, [&](const Value* x) { return are_shares_[x->id]; }))
      return {};
    if (node.op == "MatMul" || node.op == "Gemm") return of(inner_size(node).value_or(1));
    if (node.op == "CumSum") return length_of(operands[0], axis_of(node, 1, 0));
    if (node.op == "DFT") return length_of(operands[0], axis_of(node, 2, node.opset < 20 ? 1 : -2));
    if (node.op == "Conv") return count_of(part(node.inputs[1]->type.shape, 1));
    if (node.op == "ConvTranspose") return count_of(node.inputs[1]);
    if (node.op == "ScatterND") return count_of(node.inputs[1]);
    if (node.op == "ScatterElements")
      return length_of(node.inputs[1], node.attribute<int64_t>("axis", 0));
    const Growth all = fastest(mapped(operands, [&](const Value* x) { return count_of(x); }));
    return faster({}, times(all, count_of(node.outputs[0]), -1));
  }

  Growth of_result(const Node& node, Work work) const {
    if (const auto sizes = sizes_in(node)) return of(*sizes);
    if (node.op == "Size" || node.op == "NonZero") return count_of(node.inputs[0]);
    if (node.op == "ArgMax" || node.op == "ArgMin")
      return length_of(node.inputs[0], node.attribute<int64_t>("axis", 0));
    if (is_bounded(node, work) || are_zeros_[node.outputs[0]->id]) return {};
    const auto all = mapped(operands_of(node), [&](const Value* x) { return of(x); });
    if (all.empty()) return {};
    if (node.op == "Mul") return product_of(all);
    if (node.op == "Div") return times(all[0], all[1], -1);
    if (node.op == "Mod") return all[1];
    if (node.op == "Sqrt") return times({}, all[0], 0.5);
    if (node.op == "Reciprocal") return times({}, all[0], -1);
    if (node.op == "Pow") {
      const auto& exponent = node.inputs[1]->constant;
      return times({}, all[0], exponent && exponent->numel() == 1 ? exponent->numbers()[0] : 1);
    }
    if (is_among(node, {"MatMul", "Einsum", "ReduceSum", "ReduceL1", "CumSum"}))
      return times(product_of(all), terms_of(node));
    if (scatters_sums(node)) return faster(all[0], times(all.back(), terms_of(node)));
    if (node.op == "DFT" && node.attribute<int64_t>("inverse", 0) == 0)
      return times(all[0], terms_of(node));
    if (is_among(node, {"Conv", "ConvTranspose", "Gemm"}))
      return fastest(std::vector{times(product_of(part(all, 0, 2)), terms_of(node))} +
                     part(all, 2));
    if (node.op == "ReduceL2") return times(all[0], terms_of(node), 0.5);
    if (node.op == "ReduceSumSquare") return times(terms_of(node), all[0], 2);
    return fastest(all);
  }

  /// A check of sizes ties itself to an input through a sum of zeros.
  bool gives_zeros(const Node& node, Work work) const {
    const std::vector<Value*> operands = operands_of(node);
    const auto is_zeros = [&](const Value* x) {
      return are_zeros_[x->id] ||
             (x->constant && is_plain(x->type.dtype) && x->constant->numel() < kSmallestWeight &&
              std::ranges::all_of(x->constant->numbers(), std::logical_not()));
    };
    return (work == Work::Moving || node.op == "ReduceSum") && !operands.empty() &&
           std::ranges::all_of(operands, is_zeros);
  }

  void visit_loop(const Node& node) {
    const Graph& body = node.bodies.at("body");
    const Value* count = node.inputs[0];
    const bool is_open =
        count == nullptr || (count->constant && count->constant->integers() >= Ints{INT32_MAX});
    const Growth passes = is_open ? Growth{{kPasses, 1}} : of(count);
    raise(body.inputs[0], passes);
    for (size_t i = 2; i < body.inputs.size(); ++i)
      if (adds_to(body.outputs[i - 1], body.inputs[i])) {
        raise(body.inputs[i], passes);
        raise(node.outputs[i - 2], passes);
      }
  }

  void visit(const Node& node) {
    const Work work = work_of(node);
    if (work == Work::Control && node.op == "Loop") visit_loop(node);
    if (work == Work::Control || work == Work::Other) return;
    const bool gives_shares =
        node.op == "Softmax" || ((work == Work::Moving || node.op == "Mul") &&
                                 std::ranges::any_of(operands_of(node), [&](const Value* x) {
                                   return are_shares_[x->id];
                                 }));
    are_zeros_[node.outputs[0]->id] = gives_zeros(node, work);
    for (const Value* result : node.outputs) {
      growths_[result->id] = result->elements ? of(*result->elements) : of_result(node, work);
      are_shares_[result->id] = gives_shares;
    }
    if (node.op == "TopK" && node.outputs.size() == 2)
      growths_[node.outputs[1]->id] =
          length_of(node.inputs[0], node.attribute<int64_t>("axis", -1));
  }

  std::vector<Growth> growths_;
  std::vector<bool> are_shares_;  // they add up to 1, so a sum that they weigh does not grow
  std::vector<bool> are_zeros_;
  const Ranges& ranges_;
  std::map<std::string, std::string> labels_;
  /// For each size, the declared largest over the largest that was measured.
  std::map<std::string, double> stretches_;
};

}  // namespace

std::vector<Drift> drifts(const Model& model, const std::vector<Sample>& samples,
                          const Ranges& ranges) {
  return Tracker(model, samples, ranges).drifts();
}

}  // namespace onnxport::half
