// The report as Python sees it.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "driver/targeting.h"
#include "half/report.h"
#include "python/errors.h"
#include "python/export.h"
#include "python/half_report.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

std::variant<int64_t, std::string> axis_of(Dim dim) {
  if (dim.is_constant()) return dim.integer();
  return dim.str();
}

std::optional<std::string> unless_true(Cond cond) {
  return cond.is_true() ? std::nullopt : std::optional(cond.str());
}

auto ranges_of(const Report& report) {
  std::map<std::string, std::pair<int64_t, std::optional<int64_t>>> ranges;
  for (const auto& [name, range] : report.ranges)
    ranges[name] = {range.low,
                    range.high == Range::kUnbounded ? std::nullopt : std::optional(range.high)};
  return ranges;
}

nb::str text_of(const Report& report) { return to_str(to_text(report)); }

void bind_parts(nb::module_& module) {
  nb::class_<Port>(module, "Port", "An input or output of the file.")
      .def_prop_ro("name", [](const Port& port) { return to_str(port.name); })
      .def_prop_ro("dtype", [](const Port& port) { return name_of(port.type.dtype); })
      .def_prop_ro("shape", [](const Port& port) {
        return port.type.ranked ? std::optional(mapped(port.type.shape, axis_of)) : std::nullopt;
      });
  nb::class_<SourceFile>(module, "SourceFile", "The file that was converted, or compared with.")
      .def_ro("path", &SourceFile::path)
      .def_ro("bytes", &SourceFile::bytes)
      .def_ro("nodes", &SourceFile::nodes)
      .def_ro("opset", &SourceFile::opset);
  nb::class_<Requirement>(module, "Requirement", "A condition that the model puts on the sizes.")
      .def_prop_ro("condition", [](const Requirement& self) { return self.cond.str(); })
      .def_prop_ro("when", [](const Requirement& self) { return unless_true(self.when); })
      .def_ro("location", &Requirement::where);
  nb::class_<Branch>(module, "Branch", "A condition with both of its sides in the file.")
      .def_prop_ro("condition", [](const Branch& self) { return self.cond.str(); })
      .def_prop_ro("when",
                   [](const Branch& self) { return unless_true(all_of(self.reached_when)); })
      .def_ro("location", &Branch::where);
  nb::class_<Repetition>(module, "Repetition", "A loop of the model that is a Loop in the file.")
      .def_prop_ro("passes",
                   [](const Repetition& self) {
                     return is_anonymous(self.passes) ? std::nullopt
                                                      : std::optional(axis_of(self.passes));
                   })
      .def_ro("location", &Repetition::where);
  nb::class_<Trial>(module, "Trial", "One comparison of the file with the model.")
      .def_ro("purpose", &Trial::purpose)
      .def_prop_ro("sizes", [](const Trial& self) { return self.sizes.sizes(); })
      .def_prop_ro("error",
                   [](const Trial& self) {
                     return self.skipped.empty() ? std::optional(self.error) : std::nullopt;
                   })
      .def_ro("needed_noise", &Trial::needed_noise)
      .def_prop_ro("skipped", [](const Trial& self) {
        return self.skipped.empty() ? std::nullopt : std::optional(self.skipped);
      });
  nb::class_<TargetReport>(module, "TargetReport", "What was done for the target.")
      .def_ro("ran_on_target", &TargetReport::ran_on_target)
      .def_ro("rebuilt", &TargetReport::rebuilt)
      .def_prop_ro("build", [](const TargetReport& self) {
        return self.build.empty() ? std::nullopt : std::optional(to_str(self.build));
      });
  nb::class_<Verification>(module, "Verification", "What was run, and where.")
      .def_ro("runtime", &Verification::runtime)
      .def_ro("trials", &Verification::trials)
      .def_ro("never_finite", &Verification::never_finite)
      .def_ro("seeded", &Verification::seeded)
      .def_prop_ro("largest_error", &Verification::largest_error);
}

}  // namespace

void bind_report(nb::module_& module) {
  bind_parts(module);
  bind_half_report(module);
  nb::class_<Report>(module, "Report", "What a command did. Print it for a summary.")
      .def_ro("path", &Report::path)
      .def_ro("data_path", &Report::data_path)
      .def_ro("bytes", &Report::bytes)
      .def_ro("nodes", &Report::nodes)
      .def_ro("opset", &Report::opset)
      .def_ro("target", &Report::target)
      .def_prop_ro(
          "fit",
          [](const Report& self) { return self.fit ? std::optional(*self.fit) : std::nullopt; })
      .def_ro("inputs", &Report::inputs)
      .def_ro("outputs", &Report::outputs)
      .def_prop_ro("ranges", ranges_of)
      .def_ro("requirements", &Report::requirements)
      .def_prop_ro("guarded", [](const Report& self) { return mapped(self.guarded, &Expr::str); })
      .def_ro("branches", &Report::branches)
      .def_ro("loops", &Report::loops)
      .def_ro("value_checks", &Report::value_checks)
      .def_ro("notes", &Report::notes)
      .def_prop_ro(
          "precision",
          [](const Report& self) { return self.half ? std::optional(*self.half) : std::nullopt; })
      .def_ro("verification", &Report::verification)
      .def_prop_ro("unverified",
                   [](const Report& self) {
                     return self.unverified.empty() ? std::nullopt
                                                    : std::optional(to_str(self.unverified));
                   })
      .def_ro("source", &Report::source)
      .def("to_json", nb::overload_cast<const Report&>(to_json))
      .def("__str__", text_of)
      .def("__repr__", text_of);
}

}  // namespace onnxport::python
