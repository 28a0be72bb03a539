#include "python/pytorch.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/vector.h>

#include "cli/inputs.h"
#include "driver/convert.h"
#include "driver/halving.h"
#include "python/errors.h"
#include "python/export.h"
#include "python/runtime.h"
#include "python/tensors.h"
#include "python/watched.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

/// Calls a function of `onnxport._saved`, or a method of what one gave.
template <typename... Args>
nb::object call(nb::handle owner, const char* name, const Args&... args) {
  return calling_python([&] { return owner.attr(name)(args...); });
}

/// Stands for an `onnxport._saved.exported.Exported`.
class Exported : public SavedSource, public WatchedModel {
 public:
  explicit Exported(nb::object program)
      : WatchedModel(program), program_(std::move(program)), source_(program_) {}

  Tensors sample_inputs() override {
    return mapped(nb::cast<std::vector<nb::object>>(call(program_, "sample_inputs")),
                  [](nb::handle tensor) { return borrow_tensor(tensor).copy(); });
  }
  Tensors run(const Tensors& inputs) override { return source_.run(inputs); }
  Tensors run_with_noise(const Tensors& inputs, int seed) override {
    return source_.run_with_noise(inputs, seed);
  }

 private:
  nb::object program_;
  PythonSource source_;
};

/// The shapes are of the form that `export` takes, which may end in an element type.
InputOptions inputs_of(const ConvertOptions& options) {
  const auto input = [](const auto& entry) {
    return entry.first.empty() ? entry.second : entry.first + ":" + entry.second;
  };
  InputOptions inputs(mapped(options.shapes, input), {}, options.example_sizes);
  inputs.set_ranges(options.ranges);
  return inputs;
}

class InstalledPyTorch : public PyTorch {
 public:
  std::unique_ptr<SavedSource> open_program(const std::filesystem::path& archive,
                                            std::string_view json,
                                            const std::vector<std::string>& state) override {
    nb::object program = call(adapter(), "open_program", archive,
                              nb::bytes(json.data(), json.size()), mapped(state, to_str));
    return program.is_none() ? nullptr : std::make_unique<Exported>(std::move(program));
  }

  Report convert_script(const ConvertOptions& options) override {
    const nb::object script = call(adapter(), "open_script", options.source);
    const auto parameters =
        mapped(nb::cast<std::vector<nb::str>>(script.attr("parameters")), from_str);
    if (options.shapes.empty() && options.examples.empty())
      throw Error("usage", "a TorchScript file does not say what shapes its inputs have")
          .note("the parameters of its `forward` are " + join(parameters))
          .help("give each, as in `--input x:B,3,H,W` or `--input ids:B,S:int64`")
          .usage();
    InputOptions inputs = inputs_of(options);
    if (options.shapes.size() == 1) inputs.name_by_position(parameters);
    ExportOptions how = options;
    how.shapes = inputs.shapes();
    const auto examples =
        options.examples.empty() ? std::vector<Feed>{inputs.make_example()} : options.examples;
    const auto report =
        nb::cast<Report>(call(script, "export", mapped(examples, raw_tensors), how));
    return options.examples.empty() ? with_made_up_example(report) : report;
  }

 private:
  static nb::module_ adapter() { return nb::module_::import_("onnxport._saved"); }
};

}  // namespace

PyTorch& installed_pytorch() {
  static InstalledPyTorch pytorch;
  return pytorch;
}

}  // namespace onnxport::python
