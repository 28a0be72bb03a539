#include "python/native_call.h"

#include "python/arguments.h"
#include "python/numbers.h"
#include "python/values.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

nb::object with_numbers(Session& session, const NativeCall& call, nb::handle thing) {
  if (std::ranges::any_of(call.read, [&](nb::handle tensor) { return tensor.is(thing); }))
    return session.serve([&] { return number_for(session, item_of(session, thing)); });
  if (PyDict_CheckExact(thing.ptr())) {
    nb::dict items;
    for (const auto [key, item] : nb::borrow<nb::dict>(thing))
      items[key] = with_numbers(session, call, item);
    return items;
  }
  if (!is_sequence(thing)) return nb::borrow(thing);
  nb::list items;
  for (const nb::handle item : thing) items.append(with_numbers(session, call, item));
  return nb::tuple(items);
}

}  // namespace

nb::object call_native(Session& session, nb::handle function, const nb::tuple& args,
                       const nb::dict& kwargs) {
  NativeCall call{function, args, kwargs};
  nb::object result;
  try {
    const Setting<NativeCall*> calling(session.calling, &call);
    result = function(*args, **kwargs);
  } catch (const nb::python_error& error) {
    if (call.read.empty() || !error.matches(PyExc_Exception)) throw;
  }
  if (!call.read.empty())
    return call_native(session, function, nb::borrow<nb::tuple>(with_numbers(session, call, args)),
                       nb::borrow<nb::dict>(with_numbers(session, call, kwargs)));
  for (const Expr size : call.unwrapped)
    session.serve(
        [&] { return session.recorder().pin(size, "where PyTorch takes only a plain number"); });
  return result;
}

bool note_parsed_tensor(NativeCall& call, nb::handle tensor) {
  bool is_argument = false;
  for_each_leaf(nb::make_tuple(call.args, call.kwargs.values()),
                [&](nb::handle leaf) { is_argument |= leaf.is(tensor); });
  // An operator's own kernel takes the tensor, and no number in its place.
  if (!is_argument || call.has_dispatched || !nb::hasattr(call.function, "__text_signature__"))
    return false;
  call.read.push_back(nb::borrow(tensor));
  return true;
}

void stop_if_misparsed(NativeCall& call) {
  if (!call.read.empty()) throw nb::value_error("a tensor was read as a plain number");
  call.has_dispatched = true;
}

}  // namespace onnxport::python
