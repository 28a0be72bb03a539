#include "python/compat.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "driver/axes.h"
#include "driver/copy.h"
#include "python/errors.h"
#include "python/runtime.h"

namespace onnxport::python {
namespace nb = nanobind;
using namespace nb::literals;
namespace {

void make_request(AxisRequest* self, nb::handle port, int64_t axis, AxisRequest::Kind kind,
                  const nb::str& label, int64_t low, std::optional<int64_t> high, int64_t factor,
                  int64_t offset) {
  using Port = decltype(AxisRequest::port);
  new (self) AxisRequest{
      nb::isinstance<nb::str>(port) ? Port(from_str(port)) : Port(nb::cast<size_t>(port)),
      axis,
      kind,
      from_str(label),
      {low, high.value_or(Range::kUnbounded)},
      factor,
      offset};
}

void set_layout(ExportOptions& options, const std::vector<nb::str>& inputs,
                const std::vector<nb::str>& outputs, bool external_data) {
  options.input_names = mapped(inputs, from_str);
  options.output_names = mapped(outputs, from_str);
  if (external_data) options.largest_single_file = 0;
}

void copy(const std::filesystem::path& source, const std::filesystem::path& destination,
          bool external_data, bool weights_as_inputs) {
  copy_model(source, destination, {external_data, weights_as_inputs}, check_signals);
}

}  // namespace

void bind_compat(nb::module_& module) {
  nb::enum_<AxisRequest::Kind>(module, "AxisKind")
      .value("MAY_VARY", AxisRequest::Kind::MayVary)
      .value("VARIES", AxisRequest::Kind::Varies)
      .value("FORMULA", AxisRequest::Kind::Formula);
  nb::class_<AxisRequest>(module, "AxisRequest")
      .def("__init__", make_request, "port"_a, "axis"_a, "kind"_a, "label"_a = "", "low"_a = 0,
           "high"_a = nb::none(), "factor"_a = 1, "offset"_a = 0);
  module.def("set_layout", set_layout);
  module.def("copy_model", copy);
}

}  // namespace onnxport::python
