// RNN, GRU and LSTM as a Loop over time, one for each direction.
#include "opset/for_runtimes.h"

namespace onnxport::opset {
namespace {

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kHidden, kCell, kPeepholes };

/// One direction. Its state is the hidden one and, in an LSTM, the cell.
class Cell {
 public:
  Cell(Rewrite& n, int64_t direction) : n_(n), direction_(direction), size_(n.input(kR).dim(2)) {}

  /// What the input gives to the gates, for all steps at once.
  Val projected(Val x) const { return biased(op("MatMul", {x, transpose(own(kW), 0, 1)}), 0); }

  Vals step(Val given, const Vals& state) const {
    if (n_.node.op == "GRU") return {gated(given, state[0])};
    const Val sums = given + recurrent(state[0]);
    return n_.node.op == "RNN" ? Vals{activated(0, sums)} : remembering(sums, state[1]);
  }

 private:
  Val own(Input input) const { return pick(n_.input(input), 0, direction_); }
  Val gate(Val all, int64_t i) const { return slice(all, -1, size_ * i, size_ * (i + 1)); }

  Val biased(Val sums, int64_t half) const {
    const Dim count = sums.dim(-1);
    return n_.operand(kBias) ? sums + slice(own(kBias), 0, count * half, count * (half + 1)) : sums;
  }

  Val recurrent(Val hidden) const {
    return biased(op("MatMul", {hidden, transpose(own(kR), 0, 1)}), 1);
  }

  Val activated(int64_t position, Val x, bool may_clip = true) const {
    using Names = std::vector<std::string>;
    const Names usual = n_.node.op == "RNN"   ? Names{"Tanh"}
                        : n_.node.op == "GRU" ? Names{"Sigmoid", "Tanh"}
                                              : Names{"Sigmoid", "Tanh", "Tanh"};
    const std::string name =
        n_.attribute("activations", usual + usual).at(direction_ * std::ssize(usual) + position);
    need(contains(Names{"Relu", "Sigmoid", "Tanh"}, name), "its activation is " + name);
    if (may_clip && n_.has("clip"))
      x = elementwise("Clip", {x, -n_.number("clip"), n_.number("clip")});
    return op(name, {x});
  }

  Val gated(Val given, Val hidden) const {
    const Val past = recurrent(hidden), sums = given + past;
    const Val update = activated(0, gate(sums, 0)), reset = activated(0, gate(sums, 1));
    const Val kept = n_.integer("linear_before_reset") != 0 ? reset * gate(past, 2)
                                                            : gate(recurrent(reset * hidden), 2);
    return (1 - update) * activated(1, gate(given, 2) + kept) + update * hidden;
  }

  Vals remembering(Val sums, Val cell) const {
    const auto opened = [&](int64_t i, Val seen) {
      const Val sum = gate(sums, i);
      return activated(0, n_.operand(kPeepholes) ? sum + gate(own(kPeepholes), i) * seen : sum);
    };
    const Val in = opened(0, cell);
    const Val kept = n_.integer("input_forget") != 0 ? 1 - in : opened(2, cell);
    const Val next = kept * cell + in * activated(1, gate(sums, 3));
    return {opened(1, next) * activated(2, next, false), next};
  }

  Rewrite& n_;
  int64_t direction_;
  Dim size_;
};

/// The hidden state of each step, and then the last state.
Vals run(Rewrite& n, Val x, const Cell& cell, const Vals& initial, bool is_backward) {
  const Val given = cell.projected(x);
  const Dim count = x.dim(0);
  Vals results = n.loop(count, initial, [&](Val pass, const Vals& state) {
    const Val time = is_backward ? count - 1 - pass : pass;
    Vals next = cell.step(op("Gather", {given, time}), state);
    Val shown = op("Identity", {next[0]});
    if (n.operand(kLengths)) {
      const Val is_live = unsqueeze(cast(n.input(kLengths), DType::Int64), 1) > time;
      shown = where(is_live, next[0], 0);
      for (size_t i = 0; i < next.size(); ++i) next[i] = where(is_live, next[i], state[i]);
    }
    for (size_t i = 0; i < next.size(); ++i) next[i]->type = state[i]->type;
    return Vals{scalar(1, DType::Bool)} + next + Vals{shown};
  });
  // ONNX Runtime ends an empty sequence with zeros, and not with its first state.
  for (size_t i = 0; n.operand(kLengths) && i < initial.size(); ++i)
    results[i] = where(unsqueeze(cast(n.input(kLengths), DType::Int64), 1) > 0, results[i], 0);
  if (is_backward) results.back() = reversed(results.back(), 0);
  std::ranges::rotate(results, results.end() - 1);
  return results;
}

Vals recur(Rewrite& n) {
  const auto time_first = [&](Val x) { return n.integer("layout") != 0 ? transpose(x, 0, 1) : x; };
  const Val x = time_first(n.input(kX));
  const std::string way = n.text("direction");
  const auto states = n.node.op == "LSTM" ? std::vector{kHidden, kCell} : std::vector{kHidden};
  std::vector<Vals> directions;
  for (const int64_t direction : iota(0, way == "bidirectional" ? 2 : 1)) {
    const Vals initial = mapped(states, [&](Input input) {
      return n.operand(input) ? pick(time_first(n.input(input)), 0, direction)
                              : full({x.dim(1), n.input(kR).dim(2)}, 0, x.dtype());
    });
    directions.push_back(
        run(n, x, Cell(n, direction), initial, way == "reverse" || direction == 1));
  }
  return mapped(iota(0, std::ssize(states) + 1), [&](int64_t output) {
    const int64_t axis = output == 0 ? 1 : 0;
    const Val y = concat(
        mapped(directions, [&](const Vals& each) { return unsqueeze(each[output], axis); }), axis);
    return n.integer("layout") != 0 ? move_axis(y, axis + 1, 0) : y;
  });
}

}  // namespace

void add_recurrent_rules(Rules& rules) {
  rules.formula({"GRU", "LSTM", "RNN"}, for_runtimes<recur>);
}

}  // namespace onnxport::opset
