// Recurrent layers, and their single steps.
#include "aten/network.h"
#include "aten/packing.h"
#include "aten/table.h"

namespace onnxport {
namespace {

struct Cell {
  std::string op;
  Ints gates;  // for each of ONNX's gates, its place among PyTorch's
  Attributes attributes;
  std::string activation;  // empty for the usual ones
};

/// One direction's parameter with its gates in ONNX's order, and an axis in front.
Val reordered(Val parameter, const Cell& cell) {
  const Dim gates = cell.gates.size();
  const Dims apart = Dims{gates, floor_div(parameter.dim(0), gates)} + part(parameter.shape(), 1);
  if (gates == 1) return unsqueeze(parameter, 0);
  return reshape(take(reshape(parameter, apart), 0, ints(cell.gates)), Dims{1} + parameter.shape());
}

/// `x` is [steps, batch, features]. Without `lengths`, every sequence has all the steps.
struct Sequences {
  Val x, lengths;
};

/// One direction's parameters in one layer.
struct Weights {
  Val input, state, input_bias, state_bias, projection;
};

/// The outputs [steps, directions, batch, features], then the last states.
Vals run_layer(const Cell& cell, const Sequences& in, const Vals& states,
               const std::vector<Weights>& sides) {
  const auto stacked = [&](Val Weights::* which) {
    return concat(mapped(sides, [&](const Weights& side) { return reordered(side.*which, cell); }),
                  0);
  };
  Attributes attributes = cell.attributes;
  attributes["hidden_size"] = pinned(sides[0].state.dim(1), cell.op).integer();
  if (sides.size() == 2) attributes["direction"] = "bidirectional";
  if (!cell.activation.empty())
    attributes["activations"] = std::vector(sides.size(), cell.activation);
  const Val bias = sides[0].input_bias
                       ? concat({stacked(&Weights::input_bias), stacked(&Weights::state_bias)}, 1)
                       : Val();
  // ONNX Runtime crashes on an empty batch, which therefore gets one sequence.
  const Dim missing = facts().simplify(max(1 - in.x.dim(1), 0));
  const auto filled = [&](Val x) { return x ? pad_constant(x, {0, 0}, {missing, 0}) : x; };
  const Val lengths =
      in.lengths ? cast(pad_constant(in.lengths, {0}, {missing}), DType::Int32) : Val();
  const Vals inputs = {filled(in.x), stacked(&Weights::input), stacked(&Weights::state), bias,
                       lengths};
  return mapped(
      Builder::current().node(cell.op, inputs + mapped(states, filled), attributes,
                              1 + states.size()),
      [&](Val result) { return missing == 0 ? result : slice(result, -2, 0, in.x.dim(1)); });
}

/// ONNX's LSTM has no projection, so it becomes a factor of the recurrent weight. The first state,
/// which is projected already, enters as more features of each direction's first step.
Vals run_projected(const Cell& cell, Sequences in, const Vals& states, std::vector<Weights> sides) {
  const Val step = along(arange(in.x.dim(0)), 0, 3);
  const Val last =
      in.lengths ? unsqueeze(in.lengths - 1, 1) : scalar(in.x.dim(0) - 1, DType::Int64);
  Vals features = {in.x}, projections;
  for (const int64_t i : iota(0, std::ssize(sides))) {
    features.push_back(
        where(i == 0 ? equal(step, 0) : equal(step, last), pick(states[0], 0, i), 0));
    Weights& side = sides[i];
    Vals columns(sides.size(), full(side.state.shape(), 0, side.state.dtype()));
    columns[i] = side.state;
    side.input = concat(Vals{side.input} + columns, 1);
    side.state = op("MatMul", {side.state, side.projection});
    projections.push_back(unsqueeze(transpose(side.projection, 0, 1), 0));
  }
  in.x = concat(features, 2);
  const Vals results = run_layer(cell, in, {{}, states[1]}, sides);
  const auto projected = [&](Val x) { return op("MatMul", {x, concat(projections, 0)}); };
  return {projected(results[0]), projected(results[1]), results[2]};
}

/// The arguments that every overload has.
struct Stack {
  Vals states, parameters;
  bool has_biases;
  int64_t layers;
  Expr dropout;
  bool train, bidirectional;

  Weights weights(int64_t position) const {
    const int64_t each = std::ssize(parameters) / layers / (bidirectional ? 2 : 1);
    Vals own = mapped(part(parameters, position * each, (position + 1) * each), widened);
    if (!has_biases) own.insert(own.begin() + 2, 2, Val());
    own.resize(5);
    return {own[0], own[1], own[2], own[3], own[4]};
  }
};

Vals run_layers(const Cell& cell, Sequences in, const Stack& stack) {
  const DType dtype = in.x.dtype();
  const int64_t directions = stack.bidirectional ? 2 : 1;
  if (stack.train && stack.layers > 1 && decide(ne(stack.dropout, 0)))
    throw unsupported("a recurrent layer with dropout", "call `model.eval()` before exporting");
  in.x = widened(in.x);
  std::vector<Vals> last(stack.states.size());
  for (const int64_t layer : iota(0, stack.layers)) {
    const Ints own = iota(layer * directions, (layer + 1) * directions);
    const Vals first = mapped(stack.states, [&](Val state) {
      require(eq(state.dim(0), stack.layers * directions));
      return take(widened(state), 0, ints(own));
    });
    const auto sides = mapped(own, [&](int64_t position) { return stack.weights(position); });
    const Vals results = sides[0].projection ? run_projected(cell, in, first, sides)
                                             : run_layer(cell, in, first, sides);
    const Val y = results[0];
    in.x = stack.bidirectional ? reshape(transpose(y, 1, 2), {y.dim(0), y.dim(2), 2 * y.dim(3)})
                               : squeeze(y, 1);
    for (size_t i = 0; i < last.size(); ++i) last[i].push_back(results[i + 1]);
  }
  return Vals{cast(in.x, dtype)} +
         mapped(last, [&](const Vals& parts) { return cast(concat(parts, 0), dtype); });
}

void add_layers(Table& table, const std::string& name, const Cell& cell) {
  table.add(name + ".input", [cell](Val x, const Vals& states, const Vals& parameters,
                                    bool has_biases, int64_t layers, Expr dropout, bool train,
                                    bool bidirectional, bool batch_first) {
    if (batch_first) x = transpose(x, 0, 1);
    require(ge(x.dim(0), 1));
    Vals results = run_layers(
        cell, {x}, {states, parameters, has_biases, layers, dropout, train, bidirectional});
    if (batch_first) results[0] = transpose(results[0], 0, 1);
    return results;
  });
  table.add(name + ".data", [cell](Val rows, Val batch_sizes, const Vals& states,
                                   const Vals& parameters, bool has_biases, int64_t layers,
                                   Expr dropout, bool train, bool bidirectional) {
    const Packing packing{batch_sizes, states.at(0).dim(1)};
    Vals results =
        run_layers(cell, {packing.padded(rows), packing.lengths()},
                   {states, parameters, has_biases, layers, dropout, train, bidirectional});
    results[0] = packing.packed(results[0], rows.dim(0));
    return results;
  });
}

Val sigmoid(Val x) { return op("Sigmoid", {x}); }
Val tanh(Val x) { return op("Tanh", {x}); }

Val gate(Val gates, int64_t which, Val state) {
  return slice(gates, -1, which * state.dim(-1), (which + 1) * state.dim(-1));
}

Vals lstm_cell(ResultType dtype, Val x, const Vals& states, Val w_x, Val w_h, Val b_x, Val b_h) {
  const Val h = states.at(0), gates = linear(x, w_x, b_x) + linear(h, w_h, b_h);
  const Val c = sigmoid(gate(gates, 1, h)) * states.at(1) +
                sigmoid(gate(gates, 0, h)) * tanh(gate(gates, 2, h));
  return {sigmoid(gate(gates, 3, h)) * tanh(c), cast(c, dtype)};
}

Val gru_cell(Val x, Val h, Val w_x, Val w_h, Val b_x, Val b_h) {
  const Val from_x = linear(x, w_x, b_x), from_h = linear(h, w_h, b_h);
  const Val reset = sigmoid(gate(from_x, 0, h) + gate(from_h, 0, h));
  const Val keep = sigmoid(gate(from_x, 1, h) + gate(from_h, 1, h));
  const Val fresh = tanh(gate(from_x, 2, h) + reset * gate(from_h, 2, h));
  return fresh + keep * (h - fresh);
}

Lowering rnn_cell(const std::string& activation) {
  return [activation](Val x, Val h, Val w_x, Val w_h, Val b_x, Val b_h) {
    return op(activation, {linear(x, w_x, b_x) + linear(h, w_h, b_h)});
  };
}

}  // namespace

void add_recurrent_lowerings(Table& table) {
  add_layers(table, "lstm", {"LSTM", {0, 3, 1, 2}});
  add_layers(table, "gru", {"GRU", {1, 0, 2}, {{"linear_before_reset", 1}}});
  add_layers(table, "rnn_tanh", {"RNN", {0}});
  add_layers(table, "rnn_relu", {"RNN", {0}, {}, "Relu"});
  table.add("lstm_cell", lstm_cell, Promote::Arithmetic);
  table.add("gru_cell", gru_cell, Promote::Arithmetic);
  table.add("rnn_tanh_cell", rnn_cell("Tanh"), Promote::Arithmetic);
  table.add("rnn_relu_cell", rnn_cell("Relu"), Promote::Arithmetic);
}

}  // namespace onnxport
