#include "python/watched.h"

#include <nanobind/stl/vector.h>

#include "python/errors.h"
#include "python/export.h"
#include "python/locator.h"
#include "python/tensors.h"

namespace onnxport::python {
namespace nb = nanobind;

void WatchedModel::watch(const Feed& feed, const Watcher& watcher) {
  const nb::module_ watching = nb::module_::import_("onnxport._watching");
  Locator locator(reinterpret_cast<PyObject*>(PyEval_GetFrame()),
                  nb::cast<nb::dict>(watching.attr("module_names")(watched_)),
                  nb::cpp_function([](nb::handle /*code*/) {}));
  bool wants_more = true;
  const auto show = [&](nb::handle tensor, bool is_weight) {
    wants_more = wants_more &&
                 watcher(borrow_tensor(tensor), {.where = locator.here(), .is_weight = is_weight});
  };
  const auto inputs = mapped(mapped(feed, &NamedTensor::tensor), raw_tensor);
  calling_python([&] { watching.attr("watch")(watched_, inputs, nb::cpp_function(show)); });
}

}  // namespace onnxport::python
