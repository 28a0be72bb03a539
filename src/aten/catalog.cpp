#include "aten/catalog.h"

#include "aten/table.h"

namespace onnxport {

#define ONNXPORT_FAMILY(name) void add_##name##_lowerings(Table& table);
#include "aten/families.inc"
#undef ONNXPORT_FAMILY

std::vector<ListedLowering> listed_lowerings() {
  std::vector<ListedLowering> listed;
  const auto list = [&](const std::string& family, void (*add)(Table&)) {
    Table table;
    add(table);
    std::map<const void*, size_t> places;
    for (const auto& [name, entry] : table.entries()) {
      const auto [place, is_new] = places.try_emplace(entry.lowering.identity(), listed.size());
      if (is_new) listed.push_back({family});
      listed[place->second].names.push_back(name);
    }
  };
#define ONNXPORT_FAMILY(name) list(#name, add_##name##_lowerings);
#include "aten/families.inc"
#undef ONNXPORT_FAMILY
  return listed;
}

}  // namespace onnxport
