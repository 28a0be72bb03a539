#include "python/arguments.h"

#include "aten/complex.h"
#include "python/errors.h"
#include "python/numbers.h"
#include "python/tensors.h"

namespace onnxport::python {
namespace nb = nanobind;

namespace {

bool is_stretch(Session& session, nb::handle object) {
  return PyObject_IS_GC(object.ptr()) != 0 &&
         nb::isinstance(object, session.hooks().attr("Stretch"));
}

}  // namespace

bool is_traced(Session& session, nb::handle object) {
  if (session.tracker().is_tensor(object))
    return !session.tracker().place_of(object)->is_constant();
  if (PySlice_Check(object.ptr()))
    return is_traced(
        session, nb::make_tuple(object.attr("start"), object.attr("stop"), object.attr("step")));
  if (PyDict_CheckExact(object.ptr()))
    return is_traced(session, nb::borrow<nb::dict>(object).values());
  if (!is_sequence(object)) return is_symbolic(object) || is_stretch(session, object);
  bool found = false;
  for (const nb::handle item : object) found |= is_traced(session, item);
  return found;
}

nb::object concrete(Session& session, nb::handle object) {
  if (session.tracker().is_tensor(object)) return session.tracker().at_present_sizes(object);
  if (PyDict_CheckExact(object.ptr())) {
    nb::dict items;
    for (const auto [key, value] : nb::borrow<nb::dict>(object))
      items[key] = concrete(session, value);
    return items;
  }
  if (is_sequence(object)) {
    nb::list items;
    for (const nb::handle item : object) items.append(concrete(session, item));
    return items;
  }
  const std::optional<Expr> number = expr_of(object);
  return number ? plain_number(session.facts().point().value(*number)) : nb::borrow(object);
}

Arg to_arg(Session& session, nb::handle object) {
  if (object.is_none()) return {};
  if (session.tracker().is_tensor(object)) return {session.tracker().read(object)};
  if (const auto number = expr_of(object)) return {*number};
  if (is_sequence(object)) {
    std::vector<Arg> items;
    for (const nb::handle item : object) items.push_back(to_arg(session, item));
    return {std::move(items)};
  }
  if (PyComplex_Check(object.ptr()))
    return {
        complex_number(PyComplex_RealAsDouble(object.ptr()), PyComplex_ImagAsDouble(object.ptr()))};
  if (PyLong_Check(object.ptr()))
    throw Error("unsupported-type", "the number {} is too large", shown(object))
        .help("compute with numbers that fit in 64 bits");
  if (std::string_view(Py_TYPE(object.ptr())->tp_name) == "torch.dtype")
    return {dtype_from(object)};
  return {shown(object)};
}

void put_back_sizes(Session& session, const Schema& schema, Objects& given) {
  NativeCall& call = *session.calling;
  if (call.unwrapped.empty() ||
      from_str(nb::getattr(call.function, "__name__", nb::str(""))) != schema.stem)
    return;
  const Objects original = schema.bind(call.args, call.kwargs);
  for (size_t i = 0; i < given.size(); ++i) {
    nb::list numbers, parsed;
    for_each_leaf(original[i], [&](nb::handle leaf) {
      if (expr_of(leaf)) numbers.append(leaf);
    });
    for_each_leaf(given[i], [&](nb::handle leaf) {
      if (expr_of(leaf)) parsed.append(leaf);
    });
    if (!is_traced(session, numbers)) continue;
    while (numbers.size() < parsed.size() && !is_sequence(original[i])) numbers.append(original[i]);
    if (!concrete(session, numbers).equal(concrete(session, parsed))) continue;
    given[i] = is_sequence(given[i]) ? nb::object(numbers) : nb::object(numbers[0]);
    for (const nb::handle number : numbers) std::erase(call.unwrapped, expr_of(number).value());
  }
}

}  // namespace onnxport::python
