#include "python/capture.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <set>

#include "python/arguments.h"
#include "python/dispatch.h"
#include "python/errors.h"
#include "python/merging.h"
#include "python/native_call.h"
#include "python/numbers.h"
#include "python/snapshot.h"
#include "python/tensors.h"
#include "python/values.h"
#include "trace/aliasing.h"
#include "trace/arithmetic.h"

namespace onnxport::python {
namespace nb = nanobind;
using namespace nb::literals;
namespace {

nb::list numbers_for(Session& session, const std::vector<Expr>& exprs) {
  nb::list numbers;
  for (const Expr e : exprs) numbers.append(number_for(session, e));
  return numbers;
}

nb::list shape(Session& session, nb::handle tensor) {
  return numbers_for(session, session.tracker().read(tensor).shape());
}

nb::object item(Session& session, nb::handle tensor) {
  return number_for(session, item_of(session, tensor));
}

/// `tensor` holds what `numbers` are at the present sizes.
void hold_sizes(Session& session, nb::handle tensor, const Objects& numbers) {
  Recorder& recorder = session.recorder();
  const auto exprs = mapped(numbers, [](nb::handle number) { return expr_of(number).value(); });
  const Val value = recorder.sizes(dtype_from(tensor.attr("dtype")), shape_of(tensor), exprs);
  session.tracker().bind(tensor, recorder.memory().fresh(value));
}

/// Whether constants and sizes alone give its elements.
bool is_known(Session& session, nb::handle tensor) {
  return !is_traced(session, tensor) || session.tracker().read(tensor)->elements.has_value();
}

bool is_dense(Session& session, nb::handle tensor) {
  return nb::cast<bool>(concrete(session, tensor).attr("is_contiguous")()) &&
         stays_contiguous(*session.tracker().place_of(tensor));
}

void make_twins(Session& session, nb::handle a, nb::handle b) {
  const PlacePtr first = session.tracker().place_of(a);
  Memory::make_twins(*first, *session.tracker().place_of(b));
}

bool may_be_one_tensor(Session& session, nb::handle a, nb::handle b) {
  const PlacePtr first = session.tracker().place_of(a), second = session.tracker().place_of(b);
  if (!a.attr("dtype").is(b.attr("dtype")) || shape_of(a).size() != shape_of(b).size())
    return false;
  if (first->storage == second->storage)  // items of a list of varying length are made on demand
    return first->parent && second->parent && session.recorder().has_readings();
  return first->storage->twins && first->storage->twins == second->storage->twins;
}

void same_as(Session& session, nb::handle tensor, nb::handle original) {
  session.tracker().bind(tensor, session.tracker().place_of(original));
}

nb::object unrecorded(Session& session, nb::handle function, nb::handle args, nb::handle kwargs) {
  return function(*concrete(session, args), **concrete(session, kwargs));
}

bool depends_on_values(Session& session, nb::handle tensor) {
  const PlacePtr place = session.tracker().place_of(tensor);
  if (place->is_constant()) return false;
  std::vector<const Value*> pending = {Memory::read(*place).get()};
  std::set<const Node*> seen;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || value->constant || value->elements) continue;
    if (value->producer == nullptr) return true;
    if (seen.insert(value->producer).second)
      pending.insert(pending.end(), value->producer->inputs.begin(), value->producer->inputs.end());
  }
  return false;
}

void refuse(Session& /*session*/, const std::string& code, nb::handle message, nb::handle help) {
  throw Error(code, "{}", from_str(message)).help(from_str(help));
}

/// Text of a tensor may only be on its way into an exception.
void refuse_text(Session& session) {
  Recorder& recorder = session.recorder();
  recorder.refuse_unless_raising(
      Error("value-dependent", "this turns the values of a tensor into text")
          .at(*recorder.where())
          .help("keep the values in tensors"));
}

void refuse_state(Session& session, nb::handle name, nb::handle replacement) {
  const Node* producer = session.tracker().read(replacement)->producer;
  throw Error("state", "the model replaces `{}`, so each call would depend on the last",
              shown(name))
      .at(producer != nullptr ? *producer->where : *session.recorder().where())
      .help("make it a buffer with `register_buffer`, or pass it in and return its new value");
}

Cond compared(Session& session, nb::handle a, const std::string& operation, nb::handle b) {
  return python_arithmetic(operation, {expr_of(a).value(), expr_of(b).value()}, session.recorder())
      .value();
}

/// Whether a comparison, such as "lt", is true at all sizes. It never forks.
bool holds(Session& session, nb::handle a, const std::string& operation, nb::handle b) {
  return session.facts().prove(compared(session, a, operation, b));
}

/// The model raises unless the comparison is true. False if it does so now.
bool require_that(Session& session, nb::handle a, const std::string& operation, nb::handle b) {
  const Cond cond = compared(session, a, operation, b);
  session.recorder().require(cond);
  session.recorder().keep_to_legal_sizes();
  return session.facts().point().satisfies(cond);
}

/// The same for a bool tensor of one element.
void require_true(Session& session, nb::handle tensor) {
  session.recorder().require(item_of(session, tensor));
}

}  // namespace

Capture capture(nb::handle source, const Signature& signature) {
  const nb::object holder = nb::cast(new Session(signature), nb::rv_policy::take_ownership);
  auto& session = nb::cast<Session&>(holder);
  try {
    calling_python(
        [&] { return nb::module_::import_("onnxport._capture").attr("record")(holder, source); });
  } catch (...) {
    session.close();
    throw;
  }
  return session.close();
}

void bind_capture(nb::module_& module) {
  bind_snapshot(module);
  bind_numbers(module);
  nb::class_<Session> session(module, "Session");
  session.def("attach", &Session::attach)
      .def("begin_attempt", &Session::begin_attempt)
      .def("end_attempt", &Session::end_attempt)
      .def("stop", &Session::stop)
      .def("raise_refusal", &Session::raise_refusal)
      .def("finish", served(+[](Session& s, const nb::list& outputs) { s.finish(outputs); }))
      .def_prop_ro("hooks", &Session::hooks, nb::sig("def hooks(self) -> typing.Any"))
      .def_ro("busy", &Session::busy)
      .def_prop_ro("stopped", &Session::stopped)
      .def_prop_ro("is_recording",
                   [](const Session& s) { return Session::active() == &s && !s.busy; })
      .def_prop_ro(
          "is_supposing",
          [](Session& s) { return s.recorder().epoch() != 0 && !s.facts().assumed().empty(); })
      .def("is_reporting", [](Session& s) { return s.hooks().attr("is_reporting")(); })
      .def("dispatch", dispatch)
      .def("call_native", call_native)
      .def("is_traced", served(is_traced), nb::arg().none())
      .def("unrecorded", served(unrecorded))
      .def("shape", served(shape))
      .def("item", served(item))
      .def("hold_sizes", served(hold_sizes))
      .def("is_known", served(is_known))
      .def("is_dense", served(is_dense))
      .def("has_fixed_layout", served(+[](Session& s, nb::handle tensor) {
             return has_fixed_layout(*s.tracker().place_of(tensor));
           }))
      .def("make_twins", served(make_twins))
      .def("may_be_one_tensor", served(may_be_one_tensor))
      .def("same_as", served(same_as))
      .def("depends_on_values", served(depends_on_values))
      .def("was_used",
           served(+[](Session& s, nb::handle tensor) { return s.tracker().was_used(tensor); }))
      .def("require", served(require_that))
      .def("require_true", served(require_true))
      .def("holds", served(holds))
      .def("refuse_text", served(refuse_text))
      .def("refuse_state", served(refuse_state))
      .def("refuse", served(refuse), "code"_a, "message"_a, "help"_a);
  bind_merging(session);
}

}  // namespace onnxport::python
