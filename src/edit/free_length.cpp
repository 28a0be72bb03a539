// Freeing a length, a height or a width: the same operators then run at other sizes.
#include "edit/freeing.h"
#include "ops/inference.h"

namespace onnxport::edit {
namespace {

/// Exporters write a bound at least this large for "to the end".
constexpr int64_t kOpenEnd = INT32_MAX;

bool sums_over_an_axis(const std::string& op) {
  return op.starts_with("Reduce") || op.starts_with("Global") || op.starts_with("ArgM") ||
         contains(std::initializer_list<std::string_view>{"Einsum", "GRU", "Gemm", "LSTM", "MatMul",
                                                          "RNN", "TopK"},
                  op);
}

class LengthFreeing : public Freeing {
 public:
  using Freeing::Freeing;

 private:
  // Cut both shapes wherever as many elements come before. A piece that holds the size has one
  // meaning if it becomes a single axis.
  void repair(Node& node) override {
    if (node.op != "Reshape") return;
    Dims shape = old_result(node);
    const Dims from = node.inputs[0]->type.shape, old_from = at_old(from), old_shape = shape;
    if (!varies(from) || varies(*node.inputs[1]->elements)) return;
    int64_t begin = 0, first = 0;
    for (const int64_t end : iota(1, std::ssize(from) + 1)) {
      const Dim before = product(part(old_from, 0, end));
      int64_t last = first;
      while (last <= std::ssize(shape) && product(part(old_shape, 0, last)) != before) ++last;
      if (last > std::ssize(shape)) continue;
      if (const Dims piece = part(from, begin, end); varies(piece)) {
        Ints axes = iota(first, last);
        std::erase_if(axes, [&](int64_t axis) { return old_shape[axis] == 1; });
        if (axes.size() != 1) refuse(node, "splits that size into constants");
        shape[axes[0]] = product(piece);
      }
      begin = end, first = last;
    }
    if (begin < std::ssize(from)) refuse(node, "has that size in its target");
    make_give(node, shape);
  }

  void follow(Node& node) override {
    const Val x = node.inputs[0];
    const Dims& shape = node.outputs[0]->type.shape;
    if (node.op == "Slice" || node.op == "Gather") return check_positions(node);
    if (!x || !varies(x.shape()) || sums_over_an_axis(node.op)) return;
    if (!varies(shape)) refuse(node, "gives a size that may have been computed from that one");
    if (node.op.ends_with("Pool"))
      for (const Dim dim : shape)
        if (varies(dim) && at_old(dim) == 1) refuse(node, "has that size as its kernel");
  }

  /// Past the first element, a constant position may have been counted from either end.
  void check_positions(const Node& node) {
    const Vals inputs(node.inputs.begin(), node.inputs.end());
    const Request request{node.op, inputs, node.attributes, 1};
    const auto check = [&](int64_t axis, Dim position, int64_t largest) {
      if (varies(inputs[0].dim(axis)) && position.is_constant() && position.integer() > largest &&
          position.integer() < kOpenEnd)
        refuse(node, "reads that axis at a constant position");
    };
    if (!is_current(node)) refuse(node, "is in a form that onnxport cannot follow");
    if (node.op == "Gather") {
      if (inputs[1]->constant)
        for (const int64_t index : inputs[1]->constant->integers())
          check(axis_of(request, 0), index, 0);
      return;
    }
    const Ints axes = axes_of(request, 3);
    for (const Val bounds : part(inputs, 1, 3))
      for (size_t i = 0; bounds->elements && i < bounds->elements->size(); ++i)
        check(axes.at(i), (*bounds->elements)[i], 1);
  }
};

}  // namespace

void free_length(Model& model, Facts& facts, FreedSize& size) {
  LengthFreeing(model, facts, size).run();
}

}  // namespace onnxport::edit
