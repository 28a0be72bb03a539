#include "python/snapshot.h"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "python/errors.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

using Items = std::vector<nb::object>;

/// Objects from these packages hold the state of the process, not of a model.
constexpr std::array<std::string_view, 9> kForeign = {"_io",      "asyncio", "concurrent",
                                                      "enum",     "logging", "multiprocessing",
                                                      "onnxport", "queue",   "threading"};

/// A dict's keys and values alternate. A cell holds one item or none.
Items items_of(nb::handle container) {
  Items items;
  if (PyCell_Check(container.ptr())) {
    if (PyObject* held = PyCell_GET(container.ptr())) items.push_back(nb::borrow(held));
  } else if (PyDict_Check(container.ptr())) {
    for (const auto [key, value] : nb::borrow<nb::dict>(container)) {
      items.push_back(nb::borrow(key));
      items.push_back(nb::borrow(value));
    }
  } else {
    for (const nb::handle item : container) items.push_back(nb::borrow(item));
  }
  return items;
}

/// Goes around the methods of subclasses, which may forbid a change or act on it.
void refill(nb::handle container, const Items& items) {
  if (PyCell_Check(container.ptr())) {
    PyCell_Set(container.ptr(), items.empty() ? nullptr : items[0].ptr());
  } else if (PyDict_Check(container.ptr())) {
    const nb::handle base(PyODict_Check(container.ptr()) ? &PyODict_Type : &PyDict_Type);
    base.attr("clear")(container);
    for (size_t i = 0; i < items.size(); i += 2)
      base.attr("__setitem__")(container, items[i], items[i + 1]);
  } else {
    container.attr("clear")();
    container.attr(PySet_Check(container.ptr()) ? "update" : "extend")(nb::cast(items));
  }
}

bool same(const Items& a, const Items& b) {
  return std::ranges::equal(a, b, [](nb::handle x, nb::handle y) { return x.is(y); });
}

class Snapshot {
 public:
  explicit Snapshot(Items roots) {
    while (!roots.empty()) {
      nb::object object = std::move(roots.back());
      roots.pop_back();
      if (PyObject_IS_GC(object.ptr()) != 0 && reached_.insert(object.ptr()).second) {
        visit(object, roots);
        kept_.push_back(std::move(object));
      }
    }
  }

  bool reaches(nb::handle object) const { return reached_.contains(object.ptr()); }

  /// (container, items before, items now) for each container that differs.
  nb::list changes() const {
    nb::list found;
    for (const auto& [container, before] : saved_)
      if (const Items now = items_of(container); !same(before, now))
        found.append(nb::make_tuple(container, before, now));
    return found;
  }

  void restore() const {
    for (const auto& [container, before] : saved_)
      if (!same(before, items_of(container))) refill(container, before);
  }

 private:
  void visit(nb::handle object, Items& pending) {
    PyObject* raw = object.ptr();
    if (PyDict_Check(raw) || PyList_Check(raw) || PySet_Check(raw) || PyCell_Check(raw) ||
        object.type().is(deque_)) {
      const Items& items = saved_.emplace_back(object, items_of(object)).second;
      pending.insert(pending.end(), items.begin(), items.end());
    } else if (PyTuple_Check(raw)) {
      for (const nb::handle item : nb::borrow<nb::tuple>(object))
        pending.push_back(nb::borrow(item));
    } else if (PyMethod_Check(raw)) {
      pending.push_back(nb::borrow(PyMethod_GET_SELF(raw)));
    } else if (PyFunction_Check(raw) && PyFunction_GET_CLOSURE(raw) != nullptr) {
      pending.push_back(nb::borrow(PyFunction_GET_CLOSURE(raw)));
    }
    if (has_own_attributes(object))
      pending.push_back(nb::steal(PyObject_GenericGetDict(raw, nullptr)));
  }

  bool has_own_attributes(nb::handle object) {
    PyTypeObject* type = Py_TYPE(object.ptr());
    const auto [entry, is_new] = has_attributes_.try_emplace(type, false);
    if (is_new && type->tp_dictoffset != 0 && !PyType_Check(object.ptr()) &&
        !PyModule_Check(object.ptr()) && !PyFunction_Check(object.ptr()) &&
        !PyODict_CheckExact(object.ptr())) {
      const std::string name = shown(nb::getattr(object.type(), "__module__", nb::none()));
      entry->second = std::ranges::find(kForeign, name.substr(0, name.find('.'))) == kForeign.end();
    }
    return entry->second;
  }

  nb::object deque_ = nb::module_::import_("collections").attr("deque");
  std::unordered_map<PyTypeObject*, bool> has_attributes_;
  std::unordered_set<PyObject*> reached_;
  Items kept_;  // so that no other object takes a reached one's address
  std::vector<std::pair<nb::handle, Items>> saved_;
};

}  // namespace

void bind_snapshot(nb::module_& module) {
  nb::class_<Snapshot>(module, "Snapshot",
                       "The items of every container and the attributes of every object that the "
                       "roots reach. The bytes of tensors are not saved.")
      .def(nb::init<Items>())
      .def("reaches", &Snapshot::reaches, nb::arg().none())
      .def("changes", &Snapshot::changes)
      .def("restore", &Snapshot::restore)
      .def_static("items_of", items_of)
      .def_static("refill", refill);
}

}  // namespace onnxport::python
