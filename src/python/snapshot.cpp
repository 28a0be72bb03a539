#include "python/snapshot.h"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <span>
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
constexpr std::array<std::string_view, 12> kForeign = {
    "unittest",        "_io",      "asyncio", "concurrent", "enum",      "logging",
    "multiprocessing", "onnxport", "queue",   "rich",       "threading", "tqdm"};

/// Larger arrays are tables, which no model changes.
constexpr size_t kLargestArray = size_t{1} << 26;

bool is_array(nb::handle object) {
  return std::string_view(Py_TYPE(object.ptr())->tp_name) == "numpy.ndarray";
}

/// Of random numbers.
enum class Generator : uint8_t { None, Python, NumPy, OldNumPy };

Generator generator_kind(nb::handle object) {
  for (const PyTypeObject* type = Py_TYPE(object.ptr()); type != nullptr; type = type->tp_base) {
    const std::string_view name = type->tp_name;
    if (name == "_random.Random") return Generator::Python;
    if (name == "numpy.random._generator.Generator") return Generator::NumPy;
    if (name == "numpy.random.mtrand.RandomState") return Generator::OldNumPy;
  }
  return Generator::None;
}

nb::object python_generator() { return nb::module_::import_("_random").attr("Random"); }

nb::object state_of(nb::handle generator, Generator kind) {
  const nb::object state =
      kind == Generator::Python  ? python_generator().attr("getstate")(generator)
      : kind == Generator::NumPy ? nb::getattr(generator.attr("bit_generator"), "state")
                                 : generator.attr("get_state")(false);
  return nb::module_::import_("pickle").attr("dumps")(state);
}

void set_state(nb::handle generator, Generator kind, nb::handle bytes) {
  const nb::object state = nb::module_::import_("pickle").attr("loads")(bytes);
  if (kind == Generator::Python)
    python_generator().attr("setstate")(generator, state);
  else if (kind == Generator::NumPy)
    generator.attr("bit_generator").attr("state") = state;
  else
    generator.attr("set_state")(state);
}

bool is_collection(nb::handle object) {
  return PyList_Check(object.ptr()) || PySet_Check(object.ptr()) ||
         std::string_view(Py_TYPE(object.ptr())->tp_name) == "collections.deque";
}

/// The descriptors of a class's `__slots__`.
Items slots_of(nb::handle type) {
  Items slots;
  for (const nb::handle base : type.attr("__mro__"))
    if (base.attr("__dict__").attr("__contains__")("__slots__").is(Py_True))
      for (const nb::handle member : base.attr("__dict__").attr("values")())
        if (Py_IS_TYPE(member.ptr(), &PyMemberDescr_Type)) slots.push_back(nb::borrow(member));
  return slots;
}

/// Names or keys alternate with values. A cell holds one item or none, an array its bytes,
/// and a generator of random numbers its state.
Items items_of(nb::handle container) {
  Items items;
  if (PyCell_Check(container.ptr())) {
    if (PyObject* held = PyCell_GET(container.ptr())) items.push_back(nb::borrow(held));
  } else if (PyDict_Check(container.ptr()) || PyType_Check(container.ptr())) {
    PyObject* raw = container.ptr();
    if (PyType_Check(raw)) raw = reinterpret_cast<PyTypeObject*>(raw)->tp_dict;
    for (const auto [key, value] : nb::borrow<nb::dict>(raw)) {
      items.push_back(nb::borrow(key));
      items.push_back(nb::borrow(value));
    }
  } else if (PyList_Check(container.ptr())) {
    for (const nb::handle item : nb::borrow<nb::list>(container)) items.push_back(nb::borrow(item));
  } else if (is_collection(container)) {
    for (const nb::handle item : container) items.push_back(nb::borrow(item));
  } else if (is_array(container)) {
    items.push_back(container.attr("tobytes")());
  } else if (PyByteArray_Check(container.ptr())) {
    items.push_back(nb::steal(PyBytes_FromObject(container.ptr())));
  } else if (const Generator kind = generator_kind(container); kind != Generator::None) {
    items.push_back(state_of(container, kind));
  } else {
    for (const nb::object& slot : slots_of(container.type())) {
      nb::object value =
          nb::steal(Py_TYPE(slot.ptr())->tp_descr_get(slot.ptr(), container.ptr(), nullptr));
      if (value)
        items.insert(items.end(), {slot, value});
      else
        PyErr_Clear();  // an empty slot
    }
  }
  return items;
}

/// Changes only the pairs that differ, because some attributes cannot be set.
template <typename Set>
void refill_pairs(const Items& now, const Items& wanted, const Set& set) {
  const auto value_of = [](const Items& pairs, nb::handle key) -> nb::handle {
    for (size_t i = 0; i < pairs.size(); i += 2)
      if (pairs[i].is(key)) return pairs[i + 1];
    return {};
  };
  for (const Items* pairs : {&now, &wanted})
    for (size_t i = 0; i < pairs->size(); i += 2) {
      const nb::handle key = (*pairs)[i], value = value_of(wanted, key);
      if (!value.is(value_of(now, key)) && set(key.ptr(), value.ptr()) != 0)
        throw nb::python_error();
    }
}

/// Goes around the methods of subclasses, which may forbid a change or act on it.
void refill(nb::handle container, const Items& items) {
  PyObject* raw = container.ptr();
  if (PyCell_Check(raw)) {
    PyCell_Set(raw, items.empty() ? nullptr : items[0].ptr());
  } else if (PyDict_Check(raw)) {
    const nb::handle base(PyODict_Check(raw) ? &PyODict_Type : &PyDict_Type);
    base.attr("clear")(container);
    for (size_t i = 0; i < items.size(); i += 2)
      base.attr("__setitem__")(container, items[i], items[i + 1]);
  } else if (PyType_Check(raw)) {
    refill_pairs(items_of(container), items, [&](PyObject* name, PyObject* value) {
      return PyType_Type.tp_setattro(raw, name, value);
    });
  } else if (PyList_Check(raw)) {
    PyList_SetSlice(raw, 0, PY_SSIZE_T_MAX, nb::cast(items).ptr());
  } else if (is_collection(container)) {
    container.attr("clear")();
    container.attr(PySet_Check(raw) ? "update" : "extend")(nb::cast(items));
  } else if (is_array(container)) {
    container.attr("flat") =
        nb::module_::import_("numpy").attr("frombuffer")(items[0], container.attr("dtype"));
  } else if (PyByteArray_Check(raw)) {
    container.attr("__init__")(items[0]);
  } else if (const Generator kind = generator_kind(container); kind != Generator::None) {
    set_state(container, kind, items[0]);
  } else {
    refill_pairs(items_of(container), items, [&](PyObject* slot, PyObject* value) {
      return Py_TYPE(slot)->tp_descr_set(slot, raw, value);
    });
  }
}

bool same(const Items& a, const Items& b) {
  return std::ranges::equal(a, b, [](nb::handle x, nb::handle y) {
    return x.is(y) || (PyBytes_CheckExact(x.ptr()) && PyBytes_CheckExact(y.ptr()) && x.equal(y));
  });
}

bool is_from(nb::handle type, std::span<const std::string_view> packages) {
  const std::string name = shown(nb::getattr(type, "__module__", nb::none()));
  return std::ranges::find(packages, name.substr(0, name.find('.'))) != packages.end();
}

class Snapshot {
 public:
  explicit Snapshot(Items roots) {
    while (!roots.empty()) {
      nb::object object = std::move(roots.back());
      roots.pop_back();
      if ((PyObject_IS_GC(object.ptr()) != 0 || is_array(object) ||
           PyByteArray_Check(object.ptr())) &&
          reached_.insert(object.ptr()).second) {
        visit(object, roots);
        kept_.push_back(std::move(object));
      }
    }
  }

  bool reaches(nb::handle object) const { return reached_.contains(object.ptr()); }

  /// An iterator cannot be put back.
  bool reaches_iterator() const { return reaches_iterator_; }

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
  struct Layout {
    bool has_dict = false;
    bool has_slots = false;
    bool has_state = false;
  };

  void visit(nb::handle object, Items& pending) {
    PyObject* raw = object.ptr();
    const Layout layout = layout_of(object);
    if (layout.has_dict) pending.push_back(nb::steal(PyObject_GenericGetDict(raw, nullptr)));
    if (PyTuple_Check(raw)) {
      for (const nb::handle item : nb::borrow<nb::tuple>(object))
        pending.push_back(nb::borrow(item));
    } else if (PyDict_Check(raw) || PyCell_Check(raw) || is_collection(object) ||
               layout.has_slots || layout.has_state || is_users_class(object) ||
               is_changeable_array(object)) {
      const Items& items = saved_.emplace_back(object, items_of(object)).second;
      const bool is_globals = PyDict_Check(raw) && PyDict_GetItem(raw, builtins_.ptr()) != nullptr;
      if (!is_globals) pending.insert(pending.end(), items.begin(), items.end());
    } else if (PyMethod_Check(raw)) {
      pending.push_back(nb::borrow(PyMethod_GET_SELF(raw)));
    } else if (PyCFunction_Check(raw)) {
      pending.push_back(object.attr("__self__"));
    } else if (PyFunction_Check(raw)) {
      for (const char* name : {"__closure__", "__defaults__", "__kwdefaults__", "__dict__"})
        pending.push_back(object.attr(name));
    } else if (std::string_view(Py_TYPE(raw)->tp_name) == "functools.partial") {
      for (const char* name : {"func", "args", "keywords"}) pending.push_back(object.attr(name));
    }
    reaches_iterator_ |= PyIter_Check(raw) != 0 && !is_from(object.type(), kForeign) &&
                         !nb::hasattr(object, "writable");  // a stream that is printed to
  }

  static bool is_users_class(nb::handle object) {
    constexpr std::array<std::string_view, 4> kLibraries = {"builtins", "numpy", "torch", "typing"};
    return PyType_Check(object.ptr()) &&
           PyType_HasFeature(reinterpret_cast<PyTypeObject*>(object.ptr()), Py_TPFLAGS_HEAPTYPE) !=
               0 &&
           !is_from(object, kForeign) && !is_from(object, kLibraries);
  }

  static bool is_changeable_array(nb::handle object) {
    return is_array(object) && nb::cast<size_t>(object.attr("nbytes")) <= kLargestArray &&
           !nb::cast<bool>(object.attr("dtype").attr("hasobject"));
  }

  Layout layout_of(nb::handle object) {
    PyObject* raw = object.ptr();
    const auto [entry, is_new] = layouts_.try_emplace(Py_TYPE(raw));
    if (is_new && !PyType_Check(raw) && !PyModule_Check(raw) && !PyFunction_Check(raw) &&
        !PyODict_CheckExact(raw) && !is_from(object.type(), kForeign))
      entry->second = {Py_TYPE(raw)->tp_dictoffset != 0, !slots_of(object.type()).empty(),
                       PyByteArray_Check(raw) || generator_kind(object) != Generator::None};
    return entry->second;
  }

  nb::str builtins_{"__builtins__"};
  bool reaches_iterator_ = false;
  std::unordered_map<PyTypeObject*, Layout> layouts_;
  std::unordered_set<PyObject*> reached_;
  Items kept_;  // so that no other object takes a reached one's address
  std::vector<std::pair<nb::handle, Items>> saved_;
};

/// Python forbids assigning to a list's `__class__`, though a subclass without slots is laid out
/// the same.
void set_list_class(const nb::list& list, nb::handle kind) {
  const nb::handle before = list.type();
  const auto is_counted = [](nb::handle type) { return !type.is(nb::handle(&PyList_Type)); };
  if (is_counted(kind)) kind.inc_ref();
  Py_SET_TYPE(list.ptr(), reinterpret_cast<PyTypeObject*>(kind.ptr()));
  if (is_counted(before)) before.dec_ref();
}

}  // namespace

void bind_snapshot(nb::module_& module) {
  nb::class_<Snapshot>(module, "Snapshot",
                       "The items of every container and the attributes of every object that the "
                       "roots reach. The bytes of tensors are not saved.")
      .def(nb::init<Items>())
      .def("reaches", &Snapshot::reaches, nb::arg().none())
      .def("reaches_iterator", &Snapshot::reaches_iterator)
      .def("changes", &Snapshot::changes)
      .def("restore", &Snapshot::restore)
      .def_static("items_of", items_of)
      .def_static("refill", refill);
  module.def("set_list_class", set_list_class);
}

}  // namespace onnxport::python
