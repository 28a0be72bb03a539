#include "python/numbers.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "trace/arithmetic.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

/// A size that outlives its attempt, in some cache, is the plain number that it was then.
struct Size {
  Expr expr;
  Expr first_value;
  size_t attempt;

  Expr current() const {
    const Session* session = Session::active();
    return session != nullptr && session->attempt() == attempt ? expr : first_value;
  }
  Expr value() const {
    return current().is_constant() ? current() : Session::active()->facts().point().value(expr);
  }
};

Size size_for(Expr e) {
  if (e.is_constant()) return {e, e, 0};
  Session& session = *Session::active();
  return {e, session.facts().point().value(e), session.attempt()};
}

const Size* size_in(nb::handle object) {
  static const std::array<nb::handle, 2> classes = [] {
    const nb::object torch = nb::module_::import_("torch");
    return std::array<nb::handle, 2>{nb::object(torch.attr("SymInt")),
                                     nb::object(torch.attr("SymFloat"))};
  }();
  const auto is_instance = [&](nb::handle type) {
    return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
  };
  return std::ranges::any_of(classes, is_instance) ? nb::cast<const Size*>(object.attr("node"))
                                                   : nullptr;
}

/// The plain number that Python or PyTorch insists on.
nb::object escape(const Size& size, std::string_view use) {
  Session* session = Session::active();
  const Expr e = size.current();
  if (e.is_constant() || session->busy) return plain_number(size.value());
  if (session->calling != nullptr) {
    session->calling->unwrapped.push_back(e);
    return plain_number(size.value());
  }
  return session->serve([&] {
    if (session->facts().equal(e, size.value())) return plain_number(size.value());
    session->hooks().attr("before_escape")();
    if (nb::cast<bool>(session->hooks().attr("is_reporting")())) return plain_number(size.value());
    return plain_number(session->recorder().pin(e, use));
  });
}

nb::object as_text(const Size& size) {
  Session* session = Session::active();
  if (size.current().is_constant() || session->busy || session->calling != nullptr)
    return plain_number(size.value());
  return session->serve([&] {
    const bool only_shown = nb::cast<bool>(session->hooks().attr("is_reporting")());
    return plain_number(only_shown ? size.value()
                                   : session->recorder().pin_unless_raising(size.expr, "as text"));
  });
}

/// None if the operands are not symbolic numbers, or the result has no expression.
nb::object calculate(std::string_view operation, const nb::args& operands) {
  std::vector<Expr> exprs;
  for (const nb::handle operand : operands) {
    const std::optional<Expr> e = expr_of(operand);
    if (!e) return nb::none();
    exprs.push_back(*e);
  }
  if (std::ranges::all_of(exprs, &Expr::is_constant)) return nb::none();
  Session& session = *Session::active();
  return session.serve([&] {
    const std::optional<Expr> result = python_arithmetic(operation, exprs, session.recorder());
    return result ? number_for(session, *result) : nb::none();
  });
}

bool decide(const Size& size) {
  const Cond cond = size.current();
  if (cond.is_constant()) return cond.is_true();
  return Session::active()->serve([&] { return Session::active()->recorder().decide(cond); });
}

/// What PyTorch's C++ calls on a node.
void bind_node_protocol(nb::class_<Size>& node) {
  for (const auto& [name, sort] :
       {std::pair("is_int", Sort::Int), {"is_float", Sort::Real}, {"is_bool", Sort::Bool}})
    node.def(name, [wanted = sort](const Size& size) { return size.expr.sort() == wanted; });
  for (const char* name : {"guard_int", "guard_float", "int_"})
    node.def(name,
             [](const Size& size, const nb::args&) { return escape(size, "as a plain number"); });
  for (const char* name : {"guard_bool", "guard_or_false", "guard_or_true", "expect_true", "bool_"})
    node.def(name, [](const Size& size, const nb::args&) { return decide(size); });
  for (const char* name : {"wrap_int", "wrap_float", "wrap_bool"})
    node.def(name,
             [](const Size&, nb::handle number) { return size_for(expr_of(number).value()); });
  for (const char* name : {"str", "_graph_repr"})
    node.def(name, [](const Size& size) { return size.value().str(); });
  using Binary = Expr (*)(Expr, Expr);
  const std::initializer_list<std::pair<const char*, Binary>> binary = {
      {"add", operator+},   {"sub", operator-}, {"mul", operator*}, {"sym_max", max},
      {"sym_min", min},     {"eq", eq},         {"ne", ne},         {"lt", lt},
      {"le", le},           {"gt", gt},         {"ge", ge},         {"sym_and", operator&},
      {"sym_or", operator|}};
  for (const auto& [name, apply] : binary)
    node.def(name, [f = apply](const Size& a, const Size& b) {
      return size_for(f(a.current(), b.current()));
    });
  node.def("is_nested_int", [](const Size&) { return false; })
      .def("has_hint", [](const Size&) { return true; })
      .def("maybe_as_int",
           [](const Size& size) {
             return size.current().is_constant() ? plain_number(size.current()) : nb::none();
           })
      .def("clone", [](const Size& size) { return size; })
      .def("sym_float", [](const Size& size) { return size_for(to_real(size.current())); });
}

}  // namespace

std::optional<Expr> expr_of(nb::handle object) {
  if (PyBool_Check(object.ptr())) return Expr::boolean(object.ptr() == Py_True);
  if (PyFloat_Check(object.ptr())) return Expr::real(PyFloat_AsDouble(object.ptr()));
  if (PyLong_Check(object.ptr())) {
    int overflow = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    return overflow == 0 ? std::optional<Expr>(value) : std::nullopt;
  }
  const Size* size = size_in(object);
  return size != nullptr ? std::optional(size->current()) : std::nullopt;
}

bool is_symbolic(nb::handle object) {
  const Size* size = size_in(object);
  return size != nullptr && !size->current().is_constant();
}

nb::object plain_number(Expr constant) {
  if (constant.sort() == Sort::Bool) return nb::bool_(constant.is_true());
  if (constant.sort() == Sort::Real) return nb::float_(constant.number());
  return nb::int_(constant.integer());
}

nb::object number_for(Session& session, Expr e) {
  if (e.sort() == Sort::Bool) return nb::bool_(session.recorder().decide(e));
  e = session.facts().simplify(session.recorder().without_reals(e));
  if (e.is_constant()) return plain_number(e);
  return session.hooks().attr(e.sort() == Sort::Int ? "SymInt" : "SymFloat")(size_for(e));
}

void redefine(nb::handle number, Expr e) { number.attr("node") = size_for(e); }

void bind_numbers(nb::module_& module) {
  nb::class_<Size> node(module, "Size");
  node.def("escape", escape).def("as_text", as_text).def_prop_ro("hint", [](const Size& size) {
    return plain_number(size.value());
  });
  bind_node_protocol(node);
  module.def("calculate", calculate);
}

}  // namespace onnxport::python
