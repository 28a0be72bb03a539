#include "inspect/costs.h"

namespace onnxport::inspect {
namespace {

/// A rule cannot count a node, because a size is unknown or the node is malformed.
struct Uncountable : std::exception {};

const Dims& shape_in(const std::vector<Value*>& values, size_t position) {
  if (position >= values.size() || values[position] == nullptr || !values[position]->type.ranked)
    throw Uncountable();
  return values[position]->type.shape;
}

const Dims& operand(const Node& node, size_t position) { return shape_in(node.inputs, position); }
const Dims& result(const Node& node) { return shape_in(node.outputs, 0); }

Dim length(const Dims& shape, int64_t axis) {
  if (axis < -std::ssize(shape) || axis >= std::ssize(shape)) throw Uncountable();
  return shape[axis < 0 ? axis + shape.size() : axis];
}

int64_t integer_attribute(const Node& node, const std::string& name) {
  const auto found = node.attributes.find(name);
  const int64_t* number =
      found != node.attributes.end() ? std::get_if<int64_t>(&found->second) : nullptr;
  return number != nullptr ? *number : 0;
}

Amount multiply_adds(const Dims& lengths) {
  if (std::ranges::any_of(lengths, is_anonymous)) throw Uncountable();
  return {2, lengths};
}

template <size_t kRight>
Amount matrix_product(const Node& node) {
  const Dim left = length(operand(node, 0), -1);
  const Dims& right = operand(node, kRight);
  return multiply_adds(result(node) +
                       Dims{is_anonymous(left) ? length(right, right.size() > 1 ? -2 : -1) : left});
}

Amount gemm(const Node& node) {
  const int64_t inner = integer_attribute(node, "transB") != 0 ? 1 : 0;
  return multiply_adds(result(node) + Dims{length(operand(node, 1), inner)});
}

template <size_t kWeight>
Amount convolution(const Node& node) {
  return multiply_adds(result(node) + part(operand(node, kWeight), 1));
}

Amount transposed_convolution(const Node& node) {
  return multiply_adds(operand(node, 0) + part(operand(node, 1), 1));
}

Amount attention(const Node& node) {
  const bool has_past = node.inputs.size() > 4 && node.inputs[4] != nullptr;
  const Dim keys = length(operand(node, 1), -2) + (has_past ? length(operand(node, 4), -2) : 0);
  return multiply_adds(operand(node, 0) + Dims{keys}) + multiply_adds(result(node) + Dims{keys});
}

Amount recurrence(const Node& node) {
  const Dims steps = part(operand(node, 0), 0, 2);
  return multiply_adds(steps + operand(node, 1)) + multiply_adds(steps + operand(node, 2));
}

Amount einsum(const Node& node) {
  if (node.inputs.size() == 1) return {};
  const auto found = node.attributes.find("equation");
  const auto* text =
      found != node.attributes.end() ? std::get_if<std::string>(&found->second) : nullptr;
  // With more operands, the cost depends on the order that the runtime chooses.
  if (text == nullptr || node.inputs.size() != 2) throw Uncountable();
  std::string equation = *text;
  std::erase(equation, ' ');
  const size_t comma = equation.find(','), arrow = equation.find("->");
  if (comma == std::string::npos) throw Uncountable();
  const std::string left = equation.substr(0, comma);
  const std::string right = equation.substr(comma + 1, arrow - comma - 1);
  const std::string kept = arrow != std::string::npos ? equation.substr(arrow) : "";
  Dims summed;
  for (size_t i = 0; i < left.size(); ++i) {
    if (left[i] == '.' || left.find(left[i]) < i || !contains(right, left[i]) ||
        contains(kept, left[i]))
      continue;
    const auto axis = static_cast<int64_t>(i);
    summed.push_back(length(operand(node, 0), left.find('.') < i ? axis - std::ssize(left) : axis));
  }
  return summed.empty() ? Amount() : multiply_adds(result(node) + summed);
}

const std::map<std::string_view, Amount (*)(const Node&)> kRules = {
    {"Attention", attention},
    {"Conv", convolution<1>},
    {"ConvInteger", convolution<1>},
    {"ConvTranspose", transposed_convolution},
    {"DeformConv", convolution<1>},
    {"Einsum", einsum},
    {"GRU", recurrence},
    {"Gemm", gemm},
    {"LSTM", recurrence},
    {"MatMul", matrix_product<1>},
    {"MatMulInteger", matrix_product<1>},
    {"QLinearConv", convolution<3>},
    {"QLinearMatMul", matrix_product<3>},
    {"RNN", recurrence}};

/// Empty where values decide it.
std::optional<Dim> passes_of(const Node& node, const Graph& body) {
  if (node.op == "Scan") {
    if (node.attributes.contains("scan_input_axes") || node.opset < 9) return std::nullopt;
    const Dim steps = length(operand(node, node.inputs.size() - 1), 0);
    return is_anonymous(steps) ? std::nullopt : std::optional(steps);
  }
  if (node.op != "Loop" || node.inputs.empty() || body.inputs.size() < 2 || body.outputs.empty())
    return std::nullopt;
  const auto is_true = [](const Value* value) {
    if (value->constant) return value->constant->integers() == Ints{1};
    return known_number(value) == Expr::boolean(true);
  };
  const Value* goes_on = body.outputs[0];
  if (goes_on->producer != nullptr && goes_on->producer->op == "Identity" &&
      goes_on->producer->inputs.size() == 1 && goes_on->producer->inputs[0] != nullptr)
    goes_on = goes_on->producer->inputs[0];
  const bool never_stops =
      node.inputs.size() < 2 || node.inputs[1] == nullptr ||
      (is_true(node.inputs[1]) && (goes_on == body.inputs[1] || is_true(goes_on)));
  const auto count = known_number(node.inputs[0]);
  return never_stops && count ? std::optional(max(*count, 0)) : std::nullopt;
}

class Counter {
 public:
  Amount count(const Graph& graph) {
    Amount total;
    for (const Node* node : graph.nodes) {
      try {
        total += count(*node);
      } catch (const std::exception&) {
        ++uncounted[node->op];
      }
    }
    return total;
  }

  std::map<std::string, size_t> uncounted;
  std::vector<std::string> notes;

 private:
  Amount count(const Node& node) {
    if (!node.domain.empty()) throw Uncountable();
    if (node.op == "If") return count_branches(node);
    if (!node.bodies.empty()) return count_loop(node, node.bodies.begin()->second);
    const auto rule = kRules.find(node.op);
    return rule != kRules.end() ? rule->second(node) : Amount();
  }

  Amount count_branches(const Node& node) {
    Amount total;
    for (const auto& [name, body] : node.bodies) {
      const std::optional<Cond> cond = condition_of(node, name);
      if (cond && cond->is_false()) continue;
      const Amount cost = count(body);
      if (cond) {
        total += cost * Amount(1, {select(*cond, 1, 0)});
      } else if (!total.covers(cost) || !cost.covers(total)) {
        if (cost.at(typical_size) > total.at(typical_size)) total = cost;
        const std::string note = "FLOPs count the costlier side of each branch on values";
        if (!contains(notes, note)) notes.push_back(note);
      }
    }
    return total;
  }

  Amount count_loop(const Node& node, const Graph& body) {
    const Amount pass = count(body);
    if (Amount().covers(pass)) return {};
    if (const auto passes = passes_of(node, body)) return pass * Amount(1, {*passes});
    const std::string name = ++open_loops_ == 1 ? "passes" : fmt::format("passes{}", open_loops_);
    notes.push_back(fmt::format("`{}` is how often {} runs its body", name, node.label()));
    return pass * Amount(1, {Expr::symbol(name)});
  }

  size_t open_loops_ = 0;
};

}  // namespace

Quantity count_flops(const Graph& graph, std::vector<std::string>& notes) {
  Counter counter;
  const Amount total = counter.count(graph);
  notes = notes + counter.notes;
  if (!counter.uncounted.empty())
    notes.push_back("FLOPs leave out nodes of unknown size or meaning: " +
                    join(mapped(counter.uncounted, [](const auto& entry) {
                      return fmt::format("{} {}", entry.first, entry.second);
                    })));
  return {total.str(), total.rough().rounded_str(),
          total.is_constant() ? std::optional(total.at(typical_size)) : std::nullopt,
          !counter.uncounted.empty()};
}

}  // namespace onnxport::inspect
