// Recurrent layers, and their single steps.
#include "aten/network.h"
#include "aten/table.h"

namespace onnxport {
namespace {

struct Cell {
  std::string op;
  Ints gates;  // for each of ONNX's gates, its place among PyTorch's
  Attributes attributes;
};

/// One direction's parameter with its gates in ONNX's order, and an axis in front.
Val reordered(Val parameter, const Cell& cell) {
  const Dim gates = cell.gates.size();
  const Dims apart = Dims{gates, floor_div(parameter.dim(0), gates)} + part(parameter.shape(), 1);
  if (gates == 1) return unsqueeze(parameter, 0);
  return reshape(take(reshape(parameter, apart), 0, ints(cell.gates)), Dims{1} + parameter.shape());
}

/// The outputs [steps, directions, batch, features], then the last states.
Vals run_layer(const Cell& cell, Val x, const Vals& states, const Vals& parameters) {
  const int64_t directions = states[0].dim(0).integer();
  const int64_t each = std::ssize(parameters) / directions;
  const auto stacked = [&](int64_t which) {
    const auto of = [&](int64_t side) { return reordered(parameters[side * each + which], cell); };
    return concat(mapped(iota(0, directions), of), 0);
  };
  Attributes attributes = cell.attributes;
  attributes["hidden_size"] = pinned(parameters[1].dim(1), cell.op).integer();
  if (directions == 2) attributes["direction"] = "bidirectional";
  const Val bias = each == 4 ? concat({stacked(2), stacked(3)}, 1) : Val();
  return Builder::current().node(cell.op, Vals{x, stacked(0), stacked(1), bias, {}} + states,
                                 attributes, 1 + states.size());
}

Vals run_layers(const Cell& cell, Val x, const Vals& states, const Vals& parameters,
                bool has_biases, int64_t layers, Expr dropout, bool train, bool bidirectional,
                bool batch_first) {
  const DType dtype = x.dtype();
  expect_single_precision(widened(x), "a recurrent layer");
  const int64_t directions = bidirectional ? 2 : 1, each = directions * (has_biases ? 4 : 2);
  if (train && layers > 1 && decide(ne(dropout, 0)))
    throw unsupported("a recurrent layer with dropout", "call `model.eval()` before exporting");
  if (std::ssize(parameters) != layers * each)
    throw unsupported("an LSTM with `proj_size`", "loop over the steps in Python");
  x = widened(batch_first ? transpose(x, 0, 1) : x);
  require(ge(x.dim(0), 1));
  std::vector<Vals> last(states.size());
  for (const int64_t layer : iota(0, layers)) {
    const Vals first = mapped(states, [&](Val state) {
      require(eq(state.dim(0), layers * directions));
      return take(widened(state), 0, ints(iota(layer * directions, (layer + 1) * directions)));
    });
    const Vals own = mapped(part(parameters, layer * each, (layer + 1) * each), widened);
    const Vals results = run_layer(cell, x, first, own);
    const Val y = results[0];
    x = bidirectional ? reshape(transpose(y, 1, 2), {y.dim(0), y.dim(2), 2 * y.dim(3)})
                      : squeeze(y, 1);
    for (size_t i = 0; i < last.size(); ++i) last[i].push_back(results[i + 1]);
  }
  return Vals{cast(batch_first ? transpose(x, 0, 1) : x, dtype)} +
         mapped(last, [&](const Vals& parts) { return cast(concat(parts, 0), dtype); });
}

Lowering layers_of(const Cell& cell) {
  return [cell](Val x, const Vals& states, const Vals& parameters, bool has_biases, int64_t layers,
                Expr dropout, bool train, bool bidirectional, bool batch_first) {
    return run_layers(cell, x, states, parameters, has_biases, layers, dropout, train,
                      bidirectional, batch_first);
  };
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
  table.add("lstm.input", layers_of({"LSTM", {0, 3, 1, 2}}));
  table.add("gru.input", layers_of({"GRU", {1, 0, 2}, {{"linear_before_reset", 1}}}));
  table.add("rnn_tanh.input", layers_of({"RNN", {0}}));
  table.add("lstm_cell", lstm_cell, Promote::Arithmetic);
  table.add("gru_cell", gru_cell, Promote::Arithmetic);
  table.add("rnn_tanh_cell", rnn_cell("Tanh"), Promote::Arithmetic);
  table.add("rnn_relu_cell", rnn_cell("Relu"), Promote::Arithmetic);
}

}  // namespace onnxport
