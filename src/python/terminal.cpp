// What Python shows only on a terminal.
#include "support/terminal.h"

#include <nanobind/stl/string.h>

#include "python/errors.h"
#include "python/terminal.h"
#include "support/progress.h"

namespace onnxport::python {

void bind_terminal(nanobind::module_& module) {
  module.def("for_reader", [](const nanobind::str& text, int descriptor) {
    return to_str(for_reader(from_str(text), descriptor));
  });
  module.def("explain_hint",
             [](const nanobind::str& text) { return to_str(explain_hint(from_str(text))); });
  module.def("show_step", show_step);
}

}  // namespace onnxport::python
