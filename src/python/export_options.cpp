// Reads the options of `onnxport.export`, with a clear error for each wrong type.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/vector.h>

#include <cmath>

#include "dims/parse.h"
#include "driver/export.h"
#include "python/errors.h"
#include "python/export.h"

namespace onnxport::python {
namespace nb = nanobind;
using namespace nb::literals;
namespace {

Error wrong_type(std::string_view what, std::string_view wanted, nb::handle given) {
  const nb::object text = nb::module_::import_("reprlib").attr("repr")(given);
  return Error("bad-argument", "{} must be {}, not {}", what, wanted, from_str(text)).usage();
}

bool is_sequence(nb::handle given) {
  return nb::isinstance<nb::tuple>(given) || nb::isinstance<nb::list>(given);
}

std::optional<int64_t> whole_number(nb::handle given) {
  int64_t number = 0;
  if (nb::isinstance<nb::bool_>(given) || PyIndex_Check(given.ptr()) == 0 ||
      !nb::try_cast(given, number))
    return std::nullopt;
  return number;
}

std::string read_text(std::string_view what, nb::handle given) {
  if (!nb::isinstance<nb::str>(given)) throw wrong_type(what, "a string", given);
  return from_str(given);
}

std::string read_target(nb::handle given) {
  std::filesystem::path name;
  if (!nb::try_cast(given, name)) throw wrong_type("`target`", "a string", given);
  return name.string();
}

std::string read_shape(const std::string& name, nb::handle given) {
  if (nb::isinstance<nb::str>(given)) return from_str(given);
  const auto refuse = [&] {
    return wrong_type(fmt::format("the shape of `{}`", name),
                      R"(like "B,3,H,W" or ("B", 3, "H", "W"))", given);
  };
  if (!is_sequence(given)) throw refuse();
  std::string text;
  for (const nb::handle axis : given) {
    const auto number = whole_number(axis);
    if (!number && !nb::isinstance<nb::str>(axis)) throw refuse();
    text += (text.empty() ? "" : ",") + (number ? std::to_string(*number) : from_str(axis));
  }
  return text;
}

Range read_range(const std::string& name, nb::handle given) {
  if (nb::isinstance<nb::str>(given)) return parse_range(from_str(given));
  if (const auto only = whole_number(given)) return {*only, *only};
  if (is_sequence(given) && nb::len(given) == 2) {
    const auto low = whole_number(given[0]);
    const bool open = given[1].is_none() || given[1].equal(nb::float_(HUGE_VAL));
    const auto high = open ? Range::kUnbounded : whole_number(given[1]);
    if (low && high) return {*low, *high};
  }
  throw wrong_type(fmt::format("the range of `{}`", name), "like (1, 8) or (1, None)", given);
}

template <typename Item>
std::map<std::string, Item> read_dict(std::string_view what, nb::handle given,
                                      Item (*read)(const std::string&, nb::handle)) {
  std::map<std::string, Item> items;
  if (given.is_none()) return items;
  if (!nb::isinstance(given, nb::module_::import_("collections.abc").attr("Mapping")))
    throw wrong_type(what, "a dict keyed by name", given);
  for (const nb::handle key : given) {
    const std::string name = read_text(fmt::format("each key of {}", what), key);
    items.emplace(name, read(name, given[key]));
  }
  return items;
}

ExportOptions read_options(nb::handle path, nb::handle shapes, nb::handle ranges, nb::handle target,
                           nb::handle opset, nb::handle verify) {
  ExportOptions options{.shapes = read_dict("`shapes`", shapes, read_shape),
                        .ranges = read_dict("`ranges`", ranges, read_range),
                        .target = read_target(target),
                        .opset = whole_number(opset)};
  if (!nb::try_cast(path, options.destination))
    throw wrong_type("`path`", "the name of a file", path);
  if (!options.opset && !opset.is_none())
    throw wrong_type("`opset`", "a whole number or None", opset);
  if (!nb::try_cast(verify, options.verify)) throw wrong_type("`verify`", "True or False", verify);
  return options;
}

/// A type of PyTorch names a precision too.
void set_precision(ExportOptions& options, nb::handle precision, nb::handle half_ports) {
  constexpr std::string_view kTorch = "torch.";
  const std::string text = from_str(nb::str(precision));
  options.precision =
      text.starts_with(kTorch) ? text.substr(kTorch.size()) : read_text("`precision`", precision);
  if (!nb::try_cast(half_ports, options.half_ports))
    throw wrong_type("`half_ports`", "True or False", half_ports);
}

}  // namespace

void bind_options(nb::module_& module) {
  nb::class_<ExportOptions>(module, "ExportOptions")
      .def("set_precision", set_precision, "precision"_a.none(), "half_ports"_a.none())
      .def_rw("auto_shapes", &ExportOptions::auto_shapes)
      .def_prop_ro("shaped_inputs", [](const ExportOptions& options) {
        return mapped(options.shapes, [](const auto& entry) { return to_str(entry.first); });
      });
  module.def("read_options", read_options, "path"_a.none(), "shapes"_a.none(), "ranges"_a.none(),
             "target"_a.none(), "opset"_a.none(), "verify"_a.none());
}

}  // namespace onnxport::python
