#include "aten/table.h"

#include "aten/complex_calls.h"
#include "aten/movement.h"

namespace onnxport {

#define ONNXPORT_FAMILY(name) void add_##name##_lowerings(Table& table);
#include "aten/families.inc"
#undef ONNXPORT_FAMILY

namespace {

const std::map<std::string, Table::Entry>& entries() {
  static const Table table = [] {
    Table all;
#define ONNXPORT_FAMILY(name) add_##name##_lowerings(all);
#include "aten/families.inc"
#undef ONNXPORT_FAMILY
    return all;
  }();
  return table.entries();
}

const Table::Entry& entry_of(const std::string& op) {
  const auto found = entries().find(op);
  if (found == entries().end())
    throw unsupported(fmt::format("`{}`", op), "compute this step with other operators");
  return found->second;
}

const Table::Entry* complex_entry_of(const std::string& op) {
  const auto found = entries().find(std::string(kComplexPrefix) + op);
  return found != entries().end() ? &found->second : nullptr;
}

Vals lower_complex(const Call& call) {
  if (auto results = lower_by_parts(call)) return *std::move(results);
  if (const Table::Entry* entry = complex_entry_of(call.op))
    return entry->lowering({call, Promote::None});
  throw unsupported(fmt::format("`{}` with complex numbers", call.op),
                    "compute this step on the parts, `real` and `imag`");
}

/// Views a tensor of positions in the same way, to learn where each written element belongs.
Val scatter_through(Call view, size_t index, Val written) {
  const Val base = *view.args[0].get<Val>();
  view.args[0].value = positions_in(base);
  view.dtype = DType::Int64;
  return put_flat(base, lower(view).at(index), written);
}

}  // namespace

void Table::insert(std::string_view names, const Entry& entry) {
  for (size_t begin = 0, end = 0; begin < names.size(); begin = end + 1) {
    end = std::min(names.find(' ', begin), names.size());
    std::string name(names.substr(begin, end - begin));
    if (!contains(name, ':')) name.insert(0, "aten::");
    if (!entries_.emplace(name, entry).second)
      throw Error("bad-lowering", "`{}` has two lowerings", name);
  }
}

void Table::add(std::string_view names, Lowering lowering, Promote promote) {
  insert(names, {.lowering = std::move(lowering), .promote = promote});
}

void Table::add_view(std::string_view names, Lowering lowering, Lowering write_back) {
  insert(names, {.lowering = std::move(lowering), .write_back = std::move(write_back)});
}

bool has_lowering(const std::string& op) { return entries().contains(op); }

Vals lower(const Call& call) {
  if (involves_complex(call)) return lower_complex(call);
  const Table::Entry& entry = entry_of(call.op);
  Vals results = entry.lowering({call, entry.promote});
  if (entry.promote == Promote::Arithmetic || call.in_place)
    results.at(0) = cast(results.at(0), call.dtype);
  return results;
}

Val write_through(const Call& view, size_t index, Val written) {
  const Table::Entry* entry =
      involves_complex(view) ? complex_entry_of(view.op) : &entry_of(view.op);
  if (entry == nullptr) return write_by_parts(view, index, written);
  const Lowering& write_back = entry->write_back;
  if (!write_back) return scatter_through(view, index, written);
  return write_back({view, Promote::None, {written, index}}).at(0);
}

std::vector<std::string> lowered_operators() {
  auto names = mapped(entries(), [](const auto& entry) { return entry.first; });
  std::erase_if(names, [](const std::string& name) { return name.starts_with(kComplexPrefix); });
  return names;
}

}  // namespace onnxport
