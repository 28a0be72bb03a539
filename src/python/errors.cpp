#include "python/errors.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "support/errors.h"
#include "support/lists.h"

namespace onnxport::python {
namespace nb = nanobind;
using namespace nb::literals;
namespace {

nb::object error_class() { return nb::module_::import_("onnxport._error").attr("Error"); }

nb::object make_error(const nb::str& code, const nb::str& message, const nb::str& help,
                      const std::vector<nb::str>& notes, bool usage, const nb::str& path,
                      int line) {
  Location where{.path = from_str(path), .line = line};
  if (line > 0)
    where.text =
        from_str(nb::module_::import_("linecache").attr("getline")(path, line).attr("strip")());
  return error_class()(Diagnostic{from_str(code), from_str(message), where, mapped(notes, from_str),
                                  from_str(help), usage ? Fault::Usage : Fault::Model});
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    const nb::object raised = error_class()(*nb::cast(diagnostics_of(error)));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

template <typename Record>
auto text_of(std::string Record::* field) {
  return [field](const Record& record) { return to_str(record.*field); };
}

// Pickling lets an error leave a worker process.
using LocationState = std::tuple<std::string, std::string, int, std::string, std::string>;
using DiagnosticState =
    std::tuple<std::string, std::string, Location, std::vector<std::string>, std::string, bool>;

void bind_location(nb::module_& module) {
  nb::class_<Location>(module, "Location", "A place in the model's source. `line` is 0 if unknown.")
      .def_prop_ro("path", text_of(&Location::path))
      .def_ro("line", &Location::line)
      .def_prop_ro("module", text_of(&Location::module))
      .def_prop_ro("text", text_of(&Location::text))
      .def(
          "__getstate__",
          [](const Location& l) { return LocationState(l.path, l.file, l.line, l.module, l.text); })
      .def("__setstate__", [](Location& self, const LocationState& state) {
        new (&self) Location(std::make_from_tuple<Location>(state));
      });
}

void bind_diagnostic(nb::module_& module) {
  nb::class_<Diagnostic>(module, "Diagnostic", "One problem: its cause, its place and what to do.")
      .def_ro("code", &Diagnostic::code)
      .def_prop_ro("message", text_of(&Diagnostic::message))
      .def_ro("location", &Diagnostic::where)
      .def_prop_ro("notes", [](const Diagnostic& d) { return mapped(d.notes, to_str); })
      .def_prop_ro("help", text_of(&Diagnostic::help))
      .def_prop_ro("usage", [](const Diagnostic& d) { return d.fault == Fault::Usage; })
      .def("__str__", [](const Diagnostic& d) { return to_str(d.render()); })
      .def("__repr__", [](const Diagnostic& d) { return to_str(d.render()); })
      .def("__getstate__",
           [](const Diagnostic& d) {
             return DiagnosticState(d.code, d.message, d.where, d.notes, d.help,
                                    d.fault == Fault::Usage);
           })
      .def("__setstate__", [](Diagnostic& self, const DiagnosticState& state) {
        const auto& [code, message, where, notes, help, usage] = state;
        new (&self)
            Diagnostic{code, message, where, notes, help, usage ? Fault::Usage : Fault::Model};
      });
}

}  // namespace

nb::str to_str(std::string_view text) {
  return nb::str(nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "backslashreplace"));
}

std::string from_str(nb::handle text) {
  const nb::bytes bytes(text.attr("encode")("utf-8", "backslashreplace"));
  return {bytes.c_str(), bytes.size()};
}

void rethrow_if_ours(const nb::python_error& error) {
  if (!error.matches(error_class())) return;
  throw Errors(nb::cast<std::vector<Diagnostic>>(error.value().attr("diagnostics")));
}

void bind_errors(nb::module_& module) {
  bind_location(module);
  bind_diagnostic(module);
  module.def(
      "error", make_error, "code"_a, "message"_a, "help"_a = "", "notes"_a = nb::tuple(),
      "usage"_a = false, "path"_a = "", "line"_a = 0,
      nb::sig(
          "def error(code: str, message: str, help: str = '', notes: collections.abc.Sequence[str] "
          "= (), usage: bool = False, path: str = '', line: int = 0) -> Exception"),
      "An `onnxport.Error` to raise.");
  nb::register_exception_translator(translate);
}

}  // namespace onnxport::python
