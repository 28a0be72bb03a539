// The table of lowerings, as Python sees it.
#include "aten/catalog.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/catalog.h"
#include "support/lists.h"

namespace onnxport::python {

void bind_catalog(nanobind::module_& module) {
  module.def(
      "lowerings",
      [] {
        return mapped(listed_lowerings(),
                      [](const auto& each) { return std::pair(each.family, each.names); });
      },
      "For each lowering, its family and the overloads that share it.");
}

}  // namespace onnxport::python
