// Rules that shorten arithmetic on shapes, by the elements that it is known to give.
#include "passes/rules.h"

namespace onnxport::passes {
namespace {

/// The first opset whose Shape can read some of the axes.
constexpr int kPartialShapeOpset = 15;
constexpr int kMostStepsBack = 8;

/// The Shape that a chain of first inputs starts from.
Op measurement_behind(Val sizes) {
  for (int step = 0; step < kMostStepsBack && sizes && sizes->producer != nullptr; ++step) {
    if (Op shape = made_by(sizes, "Shape")) return shape.result()->elements ? shape : Op();
    sizes = sizes->producer->inputs.empty() ? nullptr : sizes->producer->inputs[0];
  }
  return {};
}

Val read_sizes_directly(const Op& op) {
  const Val result = op.result();
  if (!result->elements || result.dtype() != DType::Int64 || result.rank() > 1) return {};
  const Op shape = measurement_behind(op[0]);
  if (!shape) return {};
  const Dims &wanted = *result->elements, &all = shape[0].shape(),
             &measured = *shape.result()->elements;
  const auto run = std::ranges::search(all, wanted);
  if (!run.empty() && result.rank() == 1 && rewriter().options().opset >= kPartialShapeOpset)
    return onnxport::op("Shape", {shape[0]},
                        {{"start", run.begin() - all.begin()}, {"end", run.end() - all.begin()}});
  if (op[0].is(shape.result()) && op->op != "Concat") return {};
  const Ints positions = mapped(wanted, [&](Dim size) -> int64_t {
    return std::ranges::find(measured, size) - measured.begin();
  });
  if (contains(positions, std::ssize(measured))) return {};
  return onnxport::op(
      "Gather",
      {shape.result(), result.rank() == 0 ? scalar(positions[0], DType::Int64) : ints(positions)});
}

}  // namespace

Rules size_rules() {
  return {{"read-sizes-directly",
           {"Add", "Cast", "Concat", "Div", "Gather", "Mul", "Reshape", "Slice", "Squeeze", "Sub",
            "Unsqueeze"},
           read_sizes_directly}};
}

}  // namespace onnxport::passes
