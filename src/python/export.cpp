#include "python/export.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "driver/export.h"
#include "python/capture.h"
#include "python/errors.h"
#include "python/runtime.h"
#include "python/tensors.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

/// Stands for an `onnxport._source.Source`.
class TorchModel : public Exportable {
 public:
  explicit TorchModel(nb::handle source) : source_(source) {}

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
    Capture captured = python::capture(source_.attr("model"), source_.attr("call"),
                                       source_.attr("inputs"), signature);
    captured.notes = texts("notes") + captured.notes;
    return captured;
  }

  Tensors run(const Tensors& inputs) override { return PythonSource(source_).run(inputs); }

  Tensors run_with_noise(const Tensors& inputs, int seed) override {
    return PythonSource(source_).run_with_noise(inputs, seed);
  }

 private:
  std::vector<std::string> texts(const char* attribute) const {
    return mapped(nb::cast<std::vector<nb::str>>(source_.attr(attribute)), from_str);
  }

  nb::handle source_;
};

Report export_source(nb::handle source, nb::handle adapter, const ExportOptions& options) {
  TorchModel model(source);
  PythonRuntime runtime(adapter);
  try {
    return export_model(model, runtime, options, check_signals);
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

void bind_export(nb::module_& module) { module.def("export", export_source); }

}  // namespace onnxport::python
