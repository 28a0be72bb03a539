#include "driver/axes.h"

#include "aten/complex.h"
#include "driver/port_names.h"
#include "driver/shape_search.h"

namespace onnxport {
namespace {

std::vector<Example> fit_examples(const Examples& given, const Signature& signature) {
  std::vector<Example> examples;
  for (const auto& inputs : given) {
    try {
      examples.push_back(
          {mapped(mapped(inputs, &NamedTensor::tensor), as_stored), sizes_of(signature, inputs)});
    } catch (Error& error) {
      throw error.note(fmt::format("in examples[{}]", examples.size() - 1));
    }
  }
  return examples;
}

}  // namespace

Captured capture_model(Exportable& model, const ExportOptions& options, const AxisRequests& axes,
                       const Interrupt& interrupt) {
  const Examples given = model.examples();
  const size_t state = model.state_count();
  const auto names = input_names(mapped(given[0], &NamedTensor::name), state, options);
  const auto capture = [&](const ShapeTexts& shapes, const Ranges& ranges) {
    interrupt();
    Captured made{make_signature(given[0], model.parameters(), shapes, ranges)};
    made.examples = fit_examples(given, made.signature);
    for (size_t i = 0; i < names.size(); ++i) made.signature.inputs[i].name = names[i];
    made.capture = model.capture(made.signature);
    return made;
  };

  ShapeDraft draft(given, names, model.parameters(), options);
  if (!axes.empty()) {
    draft.open(axes);
  } else if (options.auto_shapes || options.shapes.empty()) {
    draft.open_axes(given[0].size() - state, options.auto_shapes);
  }
  Captured captured = draft.sizes().empty() ? capture(options.shapes, options.ranges)
                                            : search_shapes(draft, capture, model, axes.empty());
  Graph& graph = captured.capture.model->graph;
  name_outputs(graph, state, options);
  captured.capture.notes = captured.capture.notes + label_axes(graph, state, axes);
  return captured;
}

}  // namespace onnxport
