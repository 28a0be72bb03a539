#include "python/dispatch.h"

#include <nanobind/stl/string.h>

#include "ops/ops.h"
#include "python/arguments.h"
#include "python/errors.h"
#include "python/kernel.h"
#include "python/native_call.h"
#include "python/numbers.h"
#include "python/operation.h"
#include "python/results.h"
#include "python/schema.h"
#include "python/tensors.h"
#include "python/values.h"
#include "trace/aliasing.h"
#include "trace/strides.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

bool is_shared_with_numpy(nb::handle tensor) {
  return !nb::cast<bool>(tensor.attr("untyped_storage")().attr("resizable")());
}

/// PyTorch runs these by itself, around calls that its function hook never sees.
bool is_bookkeeping(const Schema& schema) {
  static const std::vector<std::string> stems = {"alias",      "detach", "detach_", "empty",
                                                 "lift_fresh", "to",     "view_as"};
  return contains(stems, schema.stem);
}

/// A buffer becomes state instead, which ends the attempt.
Error changes_state(Session& session, const Place& place) {
  session.hooks().attr("before_write")(to_str(place.name));
  return Error("state", "this changes {} in place, so each call would depend on the last",
               place.name.empty() ? "a tensor that outlives the call" : "`" + place.name + "`")
      .help("make it a buffer with `register_buffer`, or write to a `clone()`");
}

}  // namespace

nb::object Operation::run() {
  if (session_.calling != nullptr) {
    put_back_sizes(session_, schema_, given_);
  } else if (!session_.is_static() && !is_bookkeeping(schema_)) {
    throw Error("hidden-code",
                "`{}` is called from TorchScript or C++, where sizes cannot be followed",
                schema_.name)
        .help("use the Python module that it was made from, or export with fixed shapes");
  }
  if (schema_.stem == "lift_fresh")
    return adopt(is_shared_with_numpy(given_[0])
                     ? given_[0]
                     : session_.hooks().attr("outside_inference")(given_[0].attr("clone"),
                                                                  nb::tuple(), nb::dict()));
  if (schema_.stem == "detach_") return given_[0];
  bool traced = schema_.is_random;
  for (const nb::object& arg : given_) traced |= is_traced(session_, arg);
  for (const PlacePtr& place : written_places()) {
    if (Memory::touches_preexisting(*place)) return write_to_older(*place, traced);
    traced |= memory_.must_trace_write(*place);
  }
  if (schema_.name == "aten::set_.source_Tensor") return set_data();
  return traced ? record() : compute();
}

Objects Operation::tensors_in(nb::handle object) const {
  Objects found;
  for_each_leaf(object, [&](nb::handle leaf) {
    if (tracker_.is_tensor(leaf)) found.push_back(nb::borrow(leaf));
  });
  return found;
}

std::vector<PlacePtr> Operation::written_places() {
  std::vector<PlacePtr> places;
  for (const size_t i : schema_.written)
    for (const nb::object& tensor : tensors_in(given_[i]))
      places.push_back(tracker_.place_of(tensor));
  return places;
}

nb::object Operation::adopt(const nb::object& tensor) {
  tracker_.bind(tensor, memory_.constant(Tracker::bytes_of(tensor), false));
  return tensor;
}

nb::object Operation::run_kernel(bool is_lasting) {
  const nb::object args = concrete(session_, args_), kwargs = concrete(session_, kwargs_);
  operands_ = tensors_in(args_);
  stand_ins_ = tensors_in(args);
  nb::object result = is_lasting ? session_.hooks().attr("outside_inference")(op_, args, kwargs)
                                 : op_(*args, **kwargs);
  // Whatever the memory held must not reach the file.
  if (schema_.stem.starts_with("empty") || schema_.stem.starts_with("new_empty"))
    result.attr("zero_")();
  return result;
}

nb::object Operation::write_to_older(const Place& place, bool traced) {
  if (traced || schema_.written != std::vector<size_t>{0} || !tracker_.is_tensor(given_[0]))
    throw changes_state(session_, place);
  nb::list args(concrete(session_, args_));
  args[0] = given_[0].attr("clone")();
  if (!nb::cast<bool>(op_(*args, **kwargs_).attr("equal")(given_[0])))
    throw changes_state(session_, place);
  return given_[0];
}

void Operation::prepare_new_view(Place& target) {
  if (memory_.must_trace_write(target) && session_.recorder().is_branching()) throw unsupported();
  if (target.bytes) target.bytes = Tracker::bytes_of(alias_of(given_[0]));
}

nb::object Operation::set_data() {
  prepare_new_view(*tracker_.place_of(given_[0]));
  const PlacePtr data = tracker_.place_of(given_[1]);
  op_(given_[0], concrete(session_, given_[1]));
  tracker_.bind(given_[0], data);
  return given_[0];
}

nb::object Operation::compute() {
  for (const PlacePtr& place : written_places()) memory_.prepare_write(*place, false);
  if (schema_.changes_view)
    tracker_.place_of(given_[0])->bytes = Tracker::bytes_of(alias_of(given_[0]));
  const nb::object result = run_kernel(schema_.written.empty() && !schema_.may_alias);
  if (!schema_.written.empty() && !schema_.changes_view) return result;
  const Objects results = tensors_in(result);
  for (size_t i = 0; i < results.size(); ++i) {
    const nb::object* base = base_of(results[i]);
    if (base == nullptr) {
      adopt(results[i]);
    } else if (!base->is(results[i]) || schema_.changes_view) {
      const Call view =
          base->is(given_[0]) ? call_without(0) : Call{.op = schema_.name, .args = {Arg()}};
      tracker_.bind(results[i], Memory::view(tracker_.place_of(*base), view, i, {},
                                             Tracker::bytes_of(results[i])));
    }
  }
  return result;
}

const nb::object* Operation::base_of(const nb::object& result) const {
  for (size_t i = 0; i < operands_.size(); ++i)
    if (share_memory(stand_ins_[i], result)) return &operands_[i];
  return nullptr;
}

Call Operation::call_without(size_t skipped) {
  Call call{.op = schema_.functional,
            .in_place = !schema_.written.empty() && !schema_.changes_view};
  try {
    for (size_t i = 0; i < given_.size(); ++i)
      call.args.push_back(i == skipped ? Arg() : to_arg(session_, given_[i]));
    if (!operands_.empty()) call.dtype = dtype_from(operands_[0].attr("dtype"));
  } catch (const Error&) {
    if (skipped != 0) throw;
    call = {.op = schema_.name + " of this type", .args = {Arg()}};  // refused if ever lowered
  }
  return call;
}

Call Operation::whole_call() { return call_without(given_.size()); }

nb::object Operation::record() {
  if (schema_.gives_nothing && schema_.stem.starts_with("_assert")) return nb::none();
  if (is_substituted()) return decompose();
  if (!schema_.gives_tensors && schema_.written.empty() && is_pytorchs()) return read_value();
  const bool writes_self = schema_.written == std::vector<size_t>{0};
  if (!has_lowering(schema_.functional) || !(writes_self || schema_.written.empty()))
    return decompose();

  Call call = whole_call();
  const PlacePtr target = writes_self ? tracker_.place_of(given_[0]) : nullptr;
  if (schema_.changes_view) prepare_new_view(*place_with_layout(session_, given_[0]));
  if (call.in_place && target->is_constant() && is_shared_with_numpy(given_[0]))
    throw Error("lost-tensor", "this writes into memory that a NumPy array shares")
        .help("write to a `clone()`");
  if (call.in_place) memory_.prepare_write(*target, true);
  const Objects operands = operands_ = stand_ins_ = tensors_in(args_);
  nb::object result =
      run_at_legal_sizes(session_, op_, call, operands, [&] { return run_kernel(); });
  Objects results = tensors_in(result);
  if (!results.empty()) call.dtype = dtype_from(results[0].attr("dtype"));
  Vals values;
  try {
    values = lower(call);
  } catch (const Error& error) {
    if (error.diagnostic.code != "unsupported-operator") throw;
    return go_on_without(error, result);
  }
  if (call.in_place) values = {stored_in(*call.args[0].get<Val>(), values.at(0))};
  check_results(session_, schema_, values, results);

  if (call.in_place) memory_.write(*target, values[0]);
  if (schema_.changes_view)
    tracker_.bind(given_[0], Memory::view(target, call, 0, values[0], nullptr));
  if (writes_self) return given_[0];
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = values[i] ? track(results[i], values[i], call, i) : left_unknown(results[i]);
  if (!is_sequence(result)) return results.at(0);
  nb::list tracked;
  for (const nb::object& tensor : results) tracked.append(tensor);
  return result.type()(tracked);
}

nb::object Operation::track(nb::object result, Val value, const Call& call, size_t index) {
  const nb::object* base = base_of(result);
  const auto itself = std::ranges::find_if(stand_ins_, [&](nb::handle x) { return x.is(result); });
  const bool is_operand = itself != stand_ins_.end();
  if (is_operand) base = &operands_[itself - stand_ins_.begin()];
  const bool may_copy = copies_by_layout(call.op);
  if (base == nullptr && !may_copy) {
    tracker_.bind(result, fresh_result(session_, schema_, operands_, result, value));
    return result;
  }
  if (base == nullptr) base = &operands_[0];
  const PlacePtr parent = place_with_layout(session_, *base);
  const bool is_shared = share_memory(stand_ins_[0], result);
  const bool is_certain =
      !may_copy || (parent->layout != Layout::Unknown && has_fixed_layout(*parent)) ||
      (is_shared && has_known_sharing(call, parent->layout) && is_plainly_contiguous(*parent));
  if (is_operand && is_certain && Memory::read(*parent).is(value)) return *base;
  if (is_operand) result = alias_of(result);
  PlacePtr place;
  if (!is_certain) {
    place = memory_.view_or_copy(parent, call, value);
  } else if (is_shared && schema_.may_alias) {
    place = Memory::view(parent, call, index, value, nullptr);
  } else {
    place = fresh_result(session_, schema_, operands_, result, value);
    place->storage->has_repeats =
        may_repeat(call) && value.numel() != Memory::read(*parent).numel();
    if (!may_copy) Memory::make_twins(*parent, *place);
  }
  tracker_.bind(result, place);
  return result;
}

nb::object Operation::read_value() {
  if (schema_.stem != "item" && schema_.stem != "_local_scalar_dense") throw unsupported();
  const Expr item = item_of(session_, given_[0]);
  if (session_.calling == nullptr || item.sort() == Sort::Bool) return number_for(session_, item);
  if (note_parsed_tensor(*session_.calling, given_[0]))
    return plain_number(session_.facts().point().value(item));
  return plain_number(session_.recorder().pin(item, "as a plain number"));
}

nb::object alias_of(nb::handle tensor) { return tensor.attr("detach")(); }

nb::object dispatch(Session& session, nb::handle op, const nb::tuple& args,
                    const nb::dict& kwargs) {
  if (session.busy) return op(*args, **kwargs);
  if (session.calling != nullptr && Schema::of(op).gives_tensors)
    stop_if_misparsed(*session.calling);
  return session.serve([&] { return Operation(session, op, args, kwargs).run(); });
}

}  // namespace onnxport::python
