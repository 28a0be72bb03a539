// Making names unique.
#pragma once

#include <fmt/core.h>

#include <string>
#include <unordered_map>
#include <unordered_set>

namespace onnxport {

/// Hands out each name once: "Add", then "Add_1", "Add_2".
class Names {
 public:
  bool take_if_free(const std::string& name) { return taken_.insert(name).second; }
  std::string take(const std::string& stem) {
    std::string name = stem;
    while (!take_if_free(name)) name = fmt::format("{}_{}", stem, ++last_suffix_[stem]);
    return name;
  }
  void give_back(const std::string& name) { taken_.erase(name); }

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, size_t> last_suffix_;
};

}  // namespace onnxport
