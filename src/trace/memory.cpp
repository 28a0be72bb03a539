#include "trace/memory.h"

#include <utility>

#include "ops/ops.h"
#include "trace/aliasing.h"
#include "trace/strides.h"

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
    if (const auto twin = weak.lock(); twin && twin.get() != &storage) visit(twin);
}

Error uncertain_alias() {
  return Error("uncertain-alias",
               "this in-place write reaches another tensor at some sizes and not at others")
      .at(*Builder::current().where())
      .note(
          "a branch may give either, or `reshape` may copy by strides that the example does not "
          "show")
      .help("write to a `clone()`; if a size of the example is 1, a larger one may do too");
}

const PlacePtr& origin_of(const Place& place) { return place.parent ? place.parent : place.source; }

void remember(Place& place, Val value) {
  place.parent_value = Memory::read(*origin_of(place));
  place.own_value = place.source ? place.storage->contents : Val();
  place.assumed = facts().assumed();
  place.value = value;
}

bool is_current(const Place& place) {
  const std::vector<Cond>& now = facts().assumed();
  return std::ranges::mismatch(place.assumed, now).in1 == place.assumed.end() &&
         (!place.source || place.own_value.is(place.storage->contents)) &&
         !origin_of(place)->storage->unknown &&
         place.parent_value.is(Memory::read(*origin_of(place)));
}

/// The place in another storage that a write to `place` reaches at some sizes, or null.
Place* reached_from(Place& place) {
  Place& root = place.root();
  return root.source && !prove(!shares_memory(root)) ? root.source.get() : nullptr;
}

/// A write to such a place may change more of it than was written.
bool is_under_repeats(const Place& place) {
  return origin_of(place) && (may_repeat(place.view) || is_under_repeats(*origin_of(place)));
}

Val where_shared(Place& place, Val as_view, Val as_copy) {
  const Cond shared = shares_memory(place);
  if (prove(shared)) return as_view;
  return lower({"aten::where.self",
                {{scalar(shared, DType::Bool)}, {as_view}, {as_copy}},
                as_view.dtype()})
      .at(0);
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
  const Layout layout = layout_through(call, parent->layout);
  PlacePtr place = std::make_shared<Place>(Place{.storage = parent->storage,
                                                 .parent = parent,
                                                 .view = std::move(call),
                                                 .index = index,
                                                 .bytes = std::move(bytes),
                                                 .name = parent->name,
                                                 .layout = layout,
                                                 .shape = value ? value.shape() : Dims()});
  if (value) remember(*place, value);
  return place;
}

PlacePtr Memory::view_or_copy(const PlacePtr& source, Call call, Val value) {
  PlacePtr place = fresh(value);
  place->name = source->name;
  place->layout = layout_of_view_or_copy(call, source->layout);
  if (!has_known_sharing(call, source->layout)) {
    make_twins(*source, *place);
    return place;
  }
  place->source = source;
  place->shape = value.shape();
  place->view = std::move(call);
  remember(*place, value);
  return place;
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
  if (!origin_of(place)) return place.storage->contents;
  if (is_current(place)) return place.value;
  if (place.source && reached_from(place) == nullptr) return place.storage->contents;
  const Val viewed = lower(applied_to(place.view, read(*origin_of(place)))).at(place.index);
  remember(place, place.source ? where_shared(place, viewed, place.storage->contents) : viewed);
  return place.value;
}

bool Memory::must_trace_write(const Place& place) const {
  return !journals_.empty() && place.storage->born <= journals_.back().opened;
}

bool Memory::touches_preexisting(Place& place) {
  Place* reached = reached_from(place);
  bool found = place.storage->preexisting || (reached != nullptr && touches_preexisting(*reached));
  for_each_twin(*place.storage, [&](const auto& twin) { found |= twin->preexisting; });
  return found;
}

void Memory::prepare_write(Place& place, bool traced) {
  Storage& storage = *place.storage;
  if (storage.has_repeats) throw overlapping_write();
  if (traced && !storage.contents) storage.contents = read(place.root());
  for_each_twin(storage, [&](const std::shared_ptr<Storage>& twin) {
    if (!twin->unknown) lose({{twin, std::make_shared<Error>(uncertain_alias())}});
  });
  if (Place* reached = reached_from(place)) prepare_write(*reached, traced);
}

void Memory::lose(const Losses& losses) {
  for (const auto& [storage, reason] : losses) {
    if (storage->unknown) continue;
    storage->unknown = reason;
    lost_.push_back(storage);
  }
}

Losses Memory::recover(size_t kept) {
  Losses losses;
  for (size_t i = kept; i < lost_.size(); ++i)
    losses.emplace_back(lost_[i], std::exchange(lost_[i]->unknown, nullptr));
  lost_.resize(kept);
  return losses;
}

void Memory::write(Place& place, Val value) {
  if (!place.parent) store(place.storage, value);
  Place* reached = place.parent ? place.parent.get() : reached_from(place);
  if (reached == nullptr) return;
  const Val before = read(*reached);
  const auto through = may_repeat(place.view) ? write_through_repeats : write_through;
  const Val after = through(applied_to(place.view, before), place.index, value);
  write(*reached, place.parent ? after : where_shared(place, after, before));
  if (!is_under_repeats(place)) remember(place, value);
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
