// The report on half precision as Python sees it.
#include "python/half_report.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "half/report.h"
#include "python/errors.h"

namespace onnxport::python {
namespace nb = nanobind;

void bind_half_report(nb::module_& module) {
  nb::class_<KeptNode>(module, "KeptNode", "A node that stays in float32.")
      .def_prop_ro("name", [](const KeptNode& self) { return to_str(self.name); })
      .def_prop_ro("op", [](const KeptNode& self) { return to_str(self.op); })
      .def_ro("location", &KeptNode::where);
  nb::class_<Kept>(module, "Kept", "The nodes that stay in float32 for one reason.")
      .def_ro("reason", &Kept::reason)
      .def_ro("text", &Kept::text)
      .def_ro("nodes", &Kept::nodes);
  nb::class_<HalfReport>(module, "Precision", "What moving to half precision did.")
      .def_ro("nodes", &HalfReport::nodes)
      .def_ro("half_nodes", &HalfReport::half_nodes)
      .def_ro("products", &HalfReport::products)
      .def_ro("half_products", &HalfReport::half_products)
      .def_ro("weights", &HalfReport::weights)
      .def_ro("half_weights", &HalfReport::half_weights)
      .def_ro("casts", &HalfReport::casts)
      .def_ro("kept", &HalfReport::kept)
      .def_ro("samples", &HalfReport::samples)
      .def_ro("made_up", &HalfReport::made_up)
      .def_ro("tolerance", &HalfReport::tolerance)
      .def_ro("error", &HalfReport::error)
      .def_ro("full_error", &HalfReport::full_error);
}

}  // namespace onnxport::python
