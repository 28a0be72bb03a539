#include "python/tracker.h"

#include <nanobind/stl/vector.h>

#include "python/errors.h"
#include "python/tensors.h"

namespace onnxport::python {
namespace nb = nanobind;

nb::object stand_in_for(const TensorType& type, const Point& point, nb::handle neighbour) {
  const Ints shape = point.integers(type.shape);
  const nb::object dtype =
      nb::module_::import_("torch").attr(std::string(name_of(type.dtype)).c_str());
  const bool is_large = point.integer(product(type.shape)) > kMostComputedElements;
  return neighbour.attr(is_large && is_float(type.dtype) ? "new_empty" : "new_zeros")(
      shape, nb::arg("dtype") = dtype);
}

Tracker::Tracker(nb::object name_of_older, nb::object outside_inference)
    : name_of_older_(std::move(name_of_older)),
      outside_inference_(std::move(outside_inference)),
      tensor_class_(nb::module_::import_("torch").attr("Tensor")) {}

void Tracker::start_attempt(Recorder& recorder) {
  recorder_ = &recorder;
  ++attempt_;
}

std::function<Tensor()> Tracker::bytes_of(nb::handle tensor) {
  return [held = nb::borrow(tensor)] { return borrow_tensor(held); };
}

void Tracker::bind(nb::handle tensor, PlacePtr place) {
  const size_t round = recorder_->rounds.empty() ? 0 : recorder_->rounds.back();
  entries_[tensor.ptr()] = {
      nb::weakref(tensor), std::move(place), all_of(recorder_->facts().assumed()),
      recorder_->epoch(),  attempt_,         round};
}

size_t Tracker::count_use(nb::handle tensor) {
  Entry& entry = entry_of(tensor);
  return entry.place->storage->preexisting ? ++entry.uses : 0;
}

bool Tracker::was_used(nb::handle tensor) const {
  const auto found = entries_.find(tensor.ptr());
  return found != entries_.end() && found->second.watch().is(tensor);
}

Tracker::Entry& Tracker::entry_of(nb::handle tensor) {
  const auto found = entries_.find(tensor.ptr());
  const bool known = was_used(tensor);
  if (known && found->second.attempt == attempt_) return found->second;
  if (known && !found->second.place->is_constant())
    throw Error("state", "this reads a tensor that an earlier call of the model left behind")
        .help("pass it in as an argument and return its new value");
  const nb::object name = known ? to_str(found->second.place->name) : name_of_older_(tensor);
  if (name.is_none())
    throw Error("lost-tensor", "this uses a tensor that was made out of onnxport's sight")
        .note(
            "it may depend on the inputs, by way of another thread, DLPack, `vmap`, a tensor "
            "subclass or a C extension")
        .help("compute it with PyTorch operators, in the thread that calls the model");
  const PlacePtr place = recorder_->memory().constant(bytes_of(tensor), true);
  place->name = from_str(name);
  bind(tensor, place);
  return entries_[tensor.ptr()];
}

const PlacePtr& Tracker::place_of(nb::handle tensor) {
  const Entry& entry = entry_of(tensor);
  Memory::check_readable(*entry.place);
  if (entry.place->bytes) return entry.place;
  if (entry.round != 0 && !contains(recorder_->rounds, entry.round))
    throw Error("lost-tensor", "this uses a tensor from another pass of a loop")
        .note("it left that pass by a way that onnxport cannot follow, such as a cache")
        .help("hand it on in a local variable or in an attribute of the model");
  if (!recorder_->facts().prove(entry.scope))
    throw Error("lost-tensor", "this uses a tensor that was made only {}",
                is_anonymous(entry.scope) ? "for some values" : "where " + subject_of(entry.scope))
        .note("it left that branch by a way that onnxport cannot follow, such as a global name")
        .help(recorder_->advice_for(entry.scope));
  return entry.place;
}

nb::object Tracker::at_present_sizes(nb::handle tensor) {
  const Entry& entry = entry_of(tensor);
  const bool is_fresh = entry.epoch == recorder_->epoch();
  if ((is_fresh && entry.epoch == 0) || entry.place->bytes) return nb::borrow(tensor);
  const Val value = Memory::read(*entry.place);
  const Point& point = recorder_->facts().point();
  const Ints shape = point.integers(value.shape());
  const bool has_numbers = value->elements && !is_fresh;
  if (!has_numbers && shape == shape_of(tensor)) return nb::borrow(tensor);
  const auto make = [&]() -> nb::object {
    if (!has_numbers) return stand_in_for(value->type, point, tensor);
    const auto number = [&](Expr e) { return point.value(e).number(); };
    return tensor.attr("new_tensor")(mapped(*value->elements, number)).attr("reshape")(shape);
  };
  // PyTorch does not take an inference tensor as the view of a normal one.
  if (nb::cast<bool>(tensor.attr("is_inference")())) return make();
  return outside_inference_(nb::cpp_function(make), nb::tuple(), nb::dict());
}

}  // namespace onnxport::python
