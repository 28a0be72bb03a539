#include "trace/memory.h"

#include <utility>

#include "ops/ops.h"

namespace onnxport {
namespace {

/// An expanded tensor is stored without its repeats.
Val constant_value(const Place& place) {
  const Tensor tensor = place.bytes();
  Ints compact = tensor.shape();
  for (size_t axis = 0; axis < compact.size(); ++axis)
    if (tensor.strides()[axis] == 0 && tensor.numel() > kMostElements) compact[axis] = 1;
  const Tensor stored(tensor.dtype(), compact, tensor.strides(), tensor.data(),
                      std::make_shared<Tensor>(tensor));
  Builder& builder = Builder::current();
  const Val value =
      place.storage->preexisting ? builder.constant(stored) : builder.constant_copy(stored);
  if (value->name.empty()) value->name = place.name;
  return compact == tensor.shape() ? value
                                   : expand(value, {tensor.shape().begin(), tensor.shape().end()});
}

Call applied_to(Call view, Val parent) {
  view.args[0].value = parent;
  return view;
}

template <typename Visit>
void for_each_twin(const Storage& storage, Visit visit) {
  if (!storage.twins) return;
  for (const auto& weak : *storage.twins)
    if (const auto twin = weak.lock(); twin && twin.get() != &storage) visit(*twin);
}

Error uncertain_alias() {
  return Error("uncertain-alias",
               "this in-place write reaches another tensor at some sizes and not at others")
      .at(*Builder::current().where())
      .note("`reshape`, `flatten` and `contiguous` copy or not by size, and so may a branch")
      .help("write to a `clone()`, or use `view` where the write should reach both");
}

}  // namespace

PlacePtr Memory::fresh(Val contents) {
  return std::make_shared<Place>(
      Place{.storage = std::make_shared<Storage>(Storage{.contents = contents, .born = ++clock_})});
}

PlacePtr Memory::constant(std::function<Tensor()> bytes, bool preexisting) {
  PlacePtr place = fresh({});
  place->bytes = std::move(bytes);
  place->storage->preexisting = preexisting;
  return place;
}

PlacePtr Memory::view(const PlacePtr& parent, Call call, size_t index, Val value,
                      std::function<Tensor()> bytes) {
  return std::make_shared<Place>(Place{.storage = parent->storage,
                                       .parent = parent,
                                       .view = std::move(call),
                                       .index = index,
                                       .bytes = std::move(bytes),
                                       .name = parent->name,
                                       .value = value,
                                       .parent_value = value ? read(*parent) : Val()});
}

void Memory::make_twins(const Place& a, const Place& b) {
  for (const auto& storage : {a.storage, b.storage})
    if (!storage->twins)
      storage->twins = std::make_shared<std::vector<std::weak_ptr<Storage>>>(1, storage);
  const auto kept = a.storage->twins, merged = b.storage->twins;
  if (kept == merged) return;
  std::erase_if(*kept, [](const auto& weak) { return weak.expired(); });
  for (const auto& weak : *merged) {
    if (const auto storage = weak.lock()) {
      storage->twins = kept;
      kept->push_back(storage);
    }
  }
}

void Memory::check_readable(const Place& place) {
  if (!place.storage->unknown) return;
  throw Error(*place.storage->unknown)
      .note(fmt::format("that tensor is read at {}", Builder::current().where()->brief()));
}

Val Memory::read(Place& place) {
  check_readable(place);
  if (place.is_constant()) {
    // The call may have changed its own constants since, even through NumPy.
    if (!place.value || !place.storage->preexisting) place.value = constant_value(place);
    return place.value;
  }
  if (!place.parent) return place.storage->contents;
  const Val parent = read(*place.parent);
  if (!parent.is(place.parent_value)) {
    place.value = lower(applied_to(place.view, parent)).at(place.index);
    place.parent_value = parent;
  }
  return place.value;
}

bool Memory::must_trace_write(const Place& place) const {
  return !journals_.empty() && place.storage->born <= journals_.back().opened;
}

bool Memory::touches_preexisting(const Place& place) {
  bool found = place.storage->preexisting;
  for_each_twin(*place.storage, [&](const Storage& twin) { found |= twin.preexisting; });
  return found;
}

void Memory::prepare_write(Place& place, bool traced) {
  Storage& storage = *place.storage;
  if (traced && !storage.contents) storage.contents = read(place.root());
  for_each_twin(storage,
                [](Storage& twin) { twin.unknown = std::make_shared<Error>(uncertain_alias()); });
}

void Memory::write(Place& place, Val value) {
  if (!place.parent) {
    store(place.storage, value);
    return;
  }
  write(*place.parent,
        write_through(applied_to(place.view, read(*place.parent)), place.index, value));
  place.value = value;
  place.parent_value = read(*place.parent);
}

void Memory::store(const std::shared_ptr<Storage>& storage, Val contents) {
  if (!journals_.empty() && storage->born <= journals_.back().opened) {
    Contents& before = journals_.back().before;
    if (std::ranges::none_of(before, [&](const auto& entry) { return entry.first == storage; }))
      before.emplace_back(storage, storage->contents);
  }
  storage->contents = contents;
}

void Memory::open_journal() { journals_.push_back({clock_, {}}); }

Contents Memory::roll_back() {
  Contents written = std::exchange(journals_.back().before, {});
  for (auto& [storage, contents] : written) std::swap(storage->contents, contents);
  return written;
}

}  // namespace onnxport
