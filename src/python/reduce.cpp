#include "python/reduce.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "driver/export.h"
#include "python/errors.h"
#include "python/runtime.h"
#include "reduce/reduce.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

using Text = std::optional<std::string>;

Reduction reduce_file(const std::filesystem::path& source, const ExportOptions& options,
                      const std::vector<nb::dict>& examples, const Text& target,
                      const std::vector<nb::bytes>& command, const Text& match, double timeout,
                      double time_limit, nb::handle adapter) {
  PythonRuntime runtime(adapter);
  const auto word = [](const nb::bytes& bytes) { return std::string(bytes.c_str(), bytes.size()); };
  return reduce_model({source,
                       options.destination,
                       {options.shapes, options.ranges, mapped(examples, feed_from)},
                       target,
                       mapped(command, word),
                       match,
                       timeout,
                       time_limit},
                      runtime, check_signals);
}

nb::str text_of(const Reduction& reduction) { return to_str(to_text(reduction)); }

}  // namespace

void bind_reduce(nb::module_& module) {
  nb::class_<Reduction>(module, "Reduction", "What `reduce` wrote, and how that fails.")
      .def_prop_ro("path", [](const Reduction& self) { return self.result.path; })
      .def_prop_ro("nodes", [](const Reduction& self) { return self.result.nodes; })
      .def_prop_ro("bytes", [](const Reduction& self) { return self.result.bytes; })
      .def_prop_ro("message", [](const Reduction& self) { return to_str(self.message); })
      .def_ro("inputs_path", &Reduction::inputs_path)
      .def_ro("operators", &Reduction::operators)
      .def_ro("kind", &Reduction::kind)
      .def_ro("attempts", &Reduction::attempts)
      .def_ro("finished", &Reduction::finished)
      .def("to_json", [](const Reduction& self) { return to_json(self); })
      .def("__str__", text_of)
      .def("__repr__", text_of);
  module.def("reduce", reduce_file, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace onnxport::python
