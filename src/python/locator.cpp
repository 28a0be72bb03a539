#include "python/locator.h"

#include <algorithm>
#include <filesystem>

#include "python/errors.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

/// The end of `path` that starts at the module's top package.
std::string relative_to_package(const std::filesystem::path& path, std::string_view module) {
  std::filesystem::path tail = path.filename(), rest = path.parent_path();
  const auto folders = std::ranges::count(module, '.') + (tail == "__init__.py" ? 1 : 0);
  for (int i = 0; i < folders && rest.has_filename(); ++i, rest = rest.parent_path())
    tail = rest.filename() / tail;
  return tail.generic_string();
}

bool is_standard(const std::string& package, const std::string& path) {
  const nb::object sys = nb::module_::import_("sys");
  return nb::borrow<nb::frozenset>(sys.attr("stdlib_module_names")).contains(to_str(package)) &&
         (path.starts_with(from_str(sys.attr("base_prefix"))) || path.starts_with("<frozen"));
}

nb::object owned(void* reference) { return nb::steal(static_cast<PyObject*>(reference)); }

}  // namespace

Locator::Locator(nb::handle root, nb::dict module_names, nb::object meet)
    : root_(root), module_names_(std::move(module_names)), meet_(std::move(meet)) {}

const Locator::Code& Locator::code_of(PyFrameObject* frame) {
  const nb::object object = owned(PyFrame_GetCode(frame));
  const auto [entry, is_new] = codes_.try_emplace(object.ptr());
  Code& code = entry->second;
  if (!is_new) return code;
  const std::string module = shown(owned(PyFrame_GetGlobals(frame)).attr("get")("__name__"));
  const std::string package = module.substr(0, module.find('.'));
  code.object = object;
  code.path = from_str(object.attr("co_filename"));
  code.file = relative_to_package(code.path, module);
  if (module == "torch.nn.modules.module")
    code.owner =
        from_str(object.attr("co_name")) == "_call_impl" ? Owner::ModuleCall : Owner::Hidden;
  else if (module == "torch._ops" || module == "torch.overrides")
    code.owner = Owner::Hidden;
  else if (package == "torch" || package == "einops")
    code.owner = Owner::Torch;
  else if (package != "onnxport" && package != "numpy" && !is_standard(package, code.path))
    code.owner = Owner::User;
  if (code.owner == Owner::User) meet_(object);
  return code;
}

nb::handle Locator::module_name_of(PyFrameObject* frame) const {
  const nb::object module = owned(PyFrame_GetLocals(frame))["self"];
  return PyDict_GetItem(module_names_.ptr(), owned(PyLong_FromVoidPtr(module.ptr())).ptr());
}

std::shared_ptr<const Location> Locator::here() {
  const Code* found = nullptr;
  int line = 0;
  nb::handle module;
  nb::object next = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  while (next && !next.is(root_) && !(module && found != nullptr && found->owner == Owner::User)) {
    auto* frame = reinterpret_cast<PyFrameObject*>(next.ptr());
    const Code& code = code_of(frame);
    if (code.owner == Owner::ModuleCall && !module) module = module_name_of(frame);
    if (code.owner >= Owner::Torch && (found == nullptr || code.owner > found->owner)) {
      found = &code;
      line = PyFrame_GetLineNumber(frame);
    }
    next = owned(PyFrame_GetBack(frame));
  }
  if (found == nullptr) return last_;
  auto& location = locations_[{found, line, module.ptr()}];
  if (!location) {
    const nb::object text =
        nb::module_::import_("linecache").attr("getline")(found->object.attr("co_filename"), line);
    location = std::make_shared<Location>(Location{found->path, found->file, line,
                                                   module ? from_str(module) : "",
                                                   from_str(text.attr("strip")())});
  }
  return last_ = location;
}

}  // namespace onnxport::python
