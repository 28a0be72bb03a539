// `check` and its report, as Python sees them.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "driver/export.h"
#include "driver/target_check.h"
#include "python/errors.h"
#include "python/export.h"
#include "python/runtime.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

std::optional<nb::str> or_none(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(to_str(text));
}

std::optional<nb::dict> failing_shapes(const Problem& problem) {
  if (problem.fails_at.empty()) return std::nullopt;
  nb::dict shapes;
  for (const auto& [name, shape] : problem.fails_at) shapes[to_str(name)] = shape;
  return shapes;
}

nb::str text_of(const CheckReport& report) { return to_str(to_text(report)); }

}  // namespace

void bind_check(nb::module_& module) {
  nb::class_<Problem>(module, "Problem", "One thing that is wrong with a file.")
      .def_prop_ro("code", [](const Problem& self) { return self.diagnostic.code; })
      .def_prop_ro("message", [](const Problem& self) { return to_str(self.diagnostic.message); })
      .def_prop_ro("notes",
                   [](const Problem& self) { return mapped(self.diagnostic.notes, to_str); })
      .def_prop_ro("node", [](const Problem& self) { return or_none(self.node); })
      .def_prop_ro("op", [](const Problem& self) { return or_none(self.op); })
      .def_ro("warning", &Problem::is_warning)
      .def_prop_ro("fails_at", failing_shapes)
      .def_ro("silent", &Problem::is_silent)
      .def_ro("mendable", &Problem::is_mendable)
      .def("__repr__", [](const Problem& self) { return to_str(to_text(self)); });
  nb::class_<CheckReport>(module, "CheckReport", "What `check` found. It is true if only warnings.")
      .def_ro("path", &CheckReport::path)
      .def_ro("nodes", &CheckReport::nodes)
      .def_prop_ro("target", [](const CheckReport& self) { return or_none(self.target); })
      .def_ro("problems", &CheckReport::problems)
      .def_prop_ro("notes", [](const CheckReport& self) { return mapped(self.notes, to_str); })
      .def_prop_ro("ok", &CheckReport::ok)
      .def("to_json", nb::overload_cast<const CheckReport&>(to_json))
      .def("__bool__", &CheckReport::ok)
      .def("__str__", text_of)
      .def("__repr__", text_of);
  module.def("check", [](const ExportOptions& options, bool has_target) {
    return check_model(options.destination,
                       has_target ? std::optional(options.target) : std::nullopt, check_signals);
  });
}

}  // namespace onnxport::python
