// The entry points for ONNX files. Each takes options whose destination is the file in question.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "driver/convert.h"
#include "driver/on_target.h"
#include "driver/verify.h"
#include "onnx/reader.h"
#include "python/errors.h"
#include "python/export.h"
#include "python/pytorch.h"
#include "python/runtime.h"
#include "python/watched.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

using Path = std::filesystem::path;
using Examples = std::vector<nb::dict>;

struct WatchedSource : PythonSource, WatchedModel {
  explicit WatchedSource(nb::handle source) : PythonSource(source), WatchedModel(source) {}
};

TrialOptions trials_of(const ExportOptions& options, const Examples& examples,
                       const TargetRuntime& target) {
  return {options.shapes, options.ranges, mapped(examples, feed_from), &target.get()};
}

Report convert(const Path& source, const ExportOptions& options, const Examples& examples,
               bool keep_weight_inputs, const Edits& edits, nb::handle adapter) {
  PythonRuntime runtime(adapter);
  ConvertOptions how{options, source, keep_weight_inputs, mapped(examples, feed_from), edits};
  how.pytorch = &installed_pytorch();
  return convert_model(how, &runtime, check_signals);
}

Report verify_against_file(const Path& reference, const ExportOptions& options,
                           const Examples& examples, nb::handle adapter) {
  PythonRuntime runtime(adapter);
  const TargetRuntime target(options.target, runtime);
  return verify_model(reference, options.destination, trials_of(options, examples, target), runtime,
                      check_signals);
}

Report verify_against_model(nb::handle reference, const ExportOptions& options,
                            const Examples& examples, nb::handle adapter) {
  PythonRuntime runtime(adapter);
  WatchedSource source(reference);
  const TargetRuntime target(options.target, runtime);
  return verify_model(source, options.destination, trials_of(options, examples, target), runtime,
                      check_signals);
}

std::vector<nb::str> input_names(const Path& file) {
  const Loaded loaded = read_model(file, check_signals);
  std::vector<nb::str> names;
  for (const Value* input : loaded.model->graph.inputs)
    if (input->fallback == nullptr) names.push_back(to_str(input->name));
  return names;
}

/// The name and element type of each input that must be given, and of each output.
nb::tuple ports(const Path& file) {
  const Loaded loaded = read_model(file, check_signals);
  const auto port = [](const Value* value) {
    return nb::make_tuple(to_str(value->name), std::string(name_of(value->type.dtype)));
  };
  nb::list inputs;
  for (const Value* input : loaded.model->graph.inputs)
    if (input->fallback == nullptr) inputs.append(port(input));
  return nb::make_tuple(inputs, mapped(loaded.model->graph.outputs, port));
}

}  // namespace

void bind_files(nb::module_& module) {
  using Names = std::vector<std::string>;
  nb::class_<Edits>(module, "Edits")
      .def(nb::init<Names, Names, Names, std::map<std::string, std::string>>());
  module.def("convert", convert);
  module.def("input_names", input_names);
  module.def("ports", ports);
  module.def("verify_against_file", verify_against_file);
  module.def("verify_against_model", verify_against_model);
}

}  // namespace onnxport::python
