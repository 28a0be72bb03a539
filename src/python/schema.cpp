#include "python/schema.h"

#include <nanobind/stl/string.h>

#include <unordered_map>

#include "python/errors.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

std::string parameter_types(nb::handle op) {
  std::string types;
  for (const nb::handle parameter : op.attr("_schema").attr("arguments"))
    types += shown(parameter.attr("type")) + ",";
  return types;
}

std::string name_of(nb::handle op) {
  const nb::object schema = op.attr("_schema");
  const std::string overload = shown(schema.attr("overload_name"));
  return shown(schema.attr("name")) + (overload.empty() ? "" : "." + overload);
}

/// Overload names differ between twins, as in `pow_.Scalar` and `pow.Tensor_Scalar`.
std::string functional_twin(nb::handle op, const std::string& stem) {
  const std::string twin =
      stem.starts_with("__i") ? "__" + stem.substr(3) : stem.substr(0, stem.size() - 1);
  const nb::object space = nb::module_::import_("torch").attr("ops").attr(op.attr("namespace"));
  if (!stem.ends_with('_') || !nb::hasattr(space, twin.c_str())) return name_of(op);
  const nb::object packet = space.attr(twin.c_str());
  for (const nb::handle overload : packet.attr("overloads")())
    if (parameter_types(packet.attr(overload)) == parameter_types(op))
      return name_of(packet.attr(overload));
  return name_of(op);
}

Schema read(nb::handle op) {
  const nb::object declared = op.attr("_schema");
  const std::string qualified = shown(declared.attr("name"));
  Schema schema{.name = name_of(op), .stem = qualified.substr(qualified.rfind(':') + 1)};
  for (const nb::handle parameter : declared.attr("arguments")) {
    const nb::object alias = parameter.attr("alias_info");
    if (!alias.is_none() && nb::cast<bool>(alias.attr("is_write")))
      schema.written.push_back(schema.parameters.size());
    else if (!alias.is_none() && schema.parameters.empty())
      schema.may_alias = true;
    schema.parameters.emplace_back(parameter.attr("name"));
    schema.defaults.push_back(parameter.attr("default_value"));
  }
  for (const nb::handle tag : op.attr("tags")) {
    schema.changes_view |= shown(tag.attr("name")) == "inplace_view";
    schema.is_pointwise |= shown(tag.attr("name")) == "pointwise";
    schema.is_random |= shown(tag.attr("name")) == "nondeterministic_seeded";
  }
  const nb::list results(declared.attr("returns"));
  schema.gives_nothing = results.empty();
  schema.gives_tensors =
      !schema.gives_nothing && shown(results[0].attr("type")).find("Tensor") != std::string::npos;
  schema.functional = schema.written.empty() ? schema.name : functional_twin(op, schema.stem);
  return schema;
}

}  // namespace

const Schema& Schema::of(nb::handle op) {
  // Never freed, because the interpreter is gone by the time that statics are.
  static auto& known = *new std::unordered_map<PyObject*, Schema>;
  if (const auto found = known.find(op.ptr()); found != known.end()) return found->second;
  return known.emplace(op.inc_ref().ptr(), read(op)).first->second;
}

std::vector<nb::object> Schema::bind(const nb::tuple& args, const nb::dict& kwargs) const {
  std::vector<nb::object> all = defaults;
  for (size_t i = 0; i < all.size(); ++i) {
    if (i < args.size())
      all[i] = args[i];
    else if (kwargs.contains(parameters[i]))
      all[i] = kwargs[parameters[i]];
  }
  return all;
}

}  // namespace onnxport::python
