#include "python/inspect.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "driver/inspect.h"
#include "python/errors.h"
#include "python/runtime.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

using Path = std::filesystem::path;

/// The text and the JSON.
using Printed = std::pair<nb::str, std::string>;

Printed describe(const Path& path, const std::optional<Path>& other, const GivenSizes& sizes,
                 const std::optional<Path>& page, nb::handle adapter) {
  const auto print = [](const auto& report) {
    return Printed(to_str(to_text(report)), to_json(report));
  };
  if (!other) return print(inspect_file(path, {sizes, page}, check_signals));
  PythonRuntime runtime(adapter);
  return print(inspect_files(path, *other, {sizes, page}, &runtime, check_signals));
}

}  // namespace

void bind_inspect(nb::module_& module) {
  module.def("inspect", describe, nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none(),
             nb::arg());
}

}  // namespace onnxport::python
