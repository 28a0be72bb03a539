#include "python/export.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "driver/axes.h"
#include "python/capture.h"
#include "python/compat.h"
#include "python/custom_node.h"
#include "python/errors.h"
#include "python/runtime.h"
#include "python/tensors.h"
#include "python/watched.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

/// State that the file reads must fit its own input again.
void check_state(const Graph& graph, size_t count) {
  for (size_t back = count; back > 0; --back) {
    const Value *now = graph.inputs.end()[-back], *next = graph.outputs.end()[-back];
    bool is_read = false;
    for_each_node(graph, [&](const Node& node) { is_read |= contains(node.inputs, now); });
    const auto fits = [](Dim given, Dim made) { return !given.is_constant() || given == made; };
    if (is_read && (now->type.dtype != next->type.dtype ||
                    !std::ranges::equal(now->type.shape, next->type.shape, fits)))
      throw Error("state", "`{}` is {} before a call, and {} after it", now->name, now->type.str(),
                  next->type.str())
          .at(*next->producer->where)
          .help(fmt::format("keep its type and rank, and name the axes that change in the shape of "
                            "\"{}\"",
                            now->name));
  }
}

/// Stands for an `onnxport._source.Source`.
class TorchModel : public Exportable, public WatchedModel {
 public:
  explicit TorchModel(nb::handle source) : WatchedModel(source), source_(source) {}

  std::vector<std::string> parameters() override { return texts("parameters"); }

  std::vector<std::vector<NamedTensor>> examples() override {
    std::vector<std::vector<NamedTensor>> examples;
    for (const nb::handle example : source_.attr("examples")) {
      auto& inputs = examples.emplace_back();
      for (const nb::handle input : example)
        inputs.push_back({from_str(input[0]), borrow_tensor(input[1])});
    }
    return examples;
  }

  Capture capture(const Signature& signature) override {
    Capture captured = python::capture(source_, signature);
    assign_domains(*captured.model);
    check_state(captured.model->graph, state_count());
    captured.notes = texts("notes") + captured.notes;
    return captured;
  }

  Tensors run(const Tensors& inputs) override { return PythonSource(source_).run(inputs); }

  Tensors run_with_noise(const Tensors& inputs, int seed) override {
    return PythonSource(source_).run_with_noise(inputs, seed);
  }

  DType computes_in() override {
    const nb::object autocast = source_.attr("autocast");
    return autocast.is_none() ? DType::Float64 : dtype_from(autocast);
  }

  size_t state_count() override { return nb::dict(source_.attr("state").attr("buffers")).size(); }

  Turns run_in_turn(const Tensors& inputs, size_t calls) override {
    const nb::object turns = calling_python(
        [&] { return source_.attr("run_in_turn")(mapped(inputs, raw_tensor), calls); });
    const auto borrowed = [](nb::handle results) {
      return mapped(nb::borrow<nb::list>(results), borrow_tensor);
    };
    return {mapped(nb::list(turns[0]), borrowed), mapped(nb::list(turns[1]), from_str)};
  }

 private:
  std::vector<std::string> texts(const char* attribute) const {
    return mapped(nb::cast<std::vector<nb::str>>(source_.attr(attribute)), from_str);
  }

  nb::handle source_;
};

Report export_source(nb::handle source, nb::handle adapter, const ExportOptions& options,
                     const AxisRequests& axes) {
  TorchModel model(source);
  PythonRuntime runtime(adapter);
  try {
    return export_with_axes(model, runtime, options, axes, check_signals);
  } catch (const Error&) {
    throw;
  } catch (const nb::python_error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw Error("out-of-memory", "the export ran out of memory").help("try a smaller example");
  } catch (const std::exception& error) {
    throw Error("internal", "onnxport failed: {}", error.what()).help("please report this");
  }
}

}  // namespace

void bind_export(nb::module_& module) {
  bind_custom_node(module);
  bind_compat(module);
  module.def("export", export_source);
}

}  // namespace onnxport::python
