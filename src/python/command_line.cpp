// Runs the command line inside the Python process.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "cli/cli.h"
#include "python/errors.h"
#include "python/export.h"
#include "python/pytorch.h"
#include "python/runtime.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

/// Stands for an `onnxport._cli.Host`.
class PythonHost : public Host {
 public:
  explicit PythonHost(nb::handle host) : host_(host), runtime_(host.attr("runtime")) {}

  bool build_model(const std::string& factory,
                   const std::optional<std::filesystem::path>& weights) override {
    return call<bool>("build_model", to_str(factory), weights);
  }

  std::vector<std::string> parameters() override {
    return mapped(call<std::vector<nb::str>>("parameters"), from_str);
  }

  Report export_model(const std::vector<NamedTensor>& keywords,
                      const ExportOptions& options) override {
    return call<Report>("export_model", raw_tensors(keywords), options);
  }

  Runtime* runtime() override { return &runtime_; }
  PyTorch* pytorch() override { return &installed_pytorch(); }
  void interrupt() override { check_signals(); }
  Feed load_arrays(const std::filesystem::path& path) override {
    return feed_from(call<nb::dict>("load_arrays", path));
  }

 private:
  template <typename Result, typename... Args>
  Result call(const char* method, const Args&... args) {
    try {
      return nb::cast<Result>(host_.attr(method)(args...));
    } catch (const nb::python_error& error) {
      if (error.matches(PyExc_KeyboardInterrupt)) throw Interrupted();
      rethrow_if_ours(error);
      throw Error("internal", "onnxport failed").note(error.what()).help("please report this");
    }
  }

  nb::handle host_;
  PythonRuntime runtime_;
};

std::tuple<int, nb::str, nb::str> run(const std::vector<nb::bytes>& arguments, nb::handle adapter) {
  PythonHost host(adapter);
  const auto text = [](const nb::bytes& argument) {
    return std::string(argument.c_str(), argument.size());
  };
  Outcome outcome;
  try {
    outcome = run_command(mapped(arguments, text), host);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_KeyboardInterrupt)) throw;
    outcome = interrupted(mapped(arguments, text));
  }
  return {outcome.status, to_str(outcome.out), to_str(outcome.err)};
}

}  // namespace

void bind_command_line(nb::module_& module) {
  module.def("run_command", run, "The exit status, and the text for stdout and for stderr.");
}

}  // namespace onnxport::python
