#include "targets/catalog.h"

#include <filesystem>
#include <mutex>
#include <sstream>

#include "support/mapped_file.h"
#include "support/spelling.h"
#include "targets/reader.h"

namespace onnxport::targets {
namespace fs = std::filesystem;
namespace {

constexpr int kLongestChain = 32;
constexpr uintmax_t kLargestFile = 16 << 20;

struct Shipped {
  std::string_view name, text;
};
constexpr Shipped kShipped[] = {
#include "profiles.inc"
};

/// "TensorRT 8.6" as "tensorrt" and {8, 6}.
struct Name {
  explicit Name(const std::string& typed) {
    const size_t digits = std::min(typed.find_first_of("0123456789"), typed.size());
    family = lower_case(typed.substr(0, digits));
    std::erase_if(family, [](char c) { return contains(std::string_view(" \t-_"), c); });
    std::istringstream rest(typed.substr(digits));
    int64_t number = 0;
    for (char dot = '.'; dot == '.' && rest >> number; rest >> dot)
      version.push_back(number), dot = 0;
    if (!(rest >> std::ws).eof()) family += typed.substr(digits);
  }
  auto operator<=>(const Name&) const = default;

  std::string family;
  Ints version;
};

const std::map<Name, const Shipped*>& by_name() {
  static const auto kByName = [] {
    std::map<Name, const Shipped*> all;
    for (const Shipped& each : kShipped) all.emplace(Name(std::string(each.name)), &each);
    return all;
  }();
  return kByName;
}

Target loaded(const Shipped& shipped) {
  static std::recursive_mutex mutex;
  static std::map<const Shipped*, Target> cache;
  const std::scoped_lock lock(mutex);
  if (!cache.contains(&shipped)) {
    Profile profile = read_profile(shipped.text, std::string(shipped.name),
                                   [](const std::string& base) { return *find_target(base); });
    profile.is_shipped = true;
    cache[&shipped] = std::make_shared<Profile>(std::move(profile));
  }
  return cache.at(&shipped);
}

Error unknown_target(const std::string& name) {
  const auto names =
      mapped(by_name(), [](const auto& entry) { return std::string(entry.second->name); });
  std::vector<std::string> families;
  for (const auto& [each, shipped] : by_name()) families.push_back(each.family);
  const auto family = nearest_word(Name(name).family, families);
  std::vector<std::string> meant = names;
  std::erase_if(meant, [&](const std::string& each) { return Name(each).family != family; });
  if (const Target exact =
          find_shipped(family.value_or("") +
                       name.substr(std::min(name.find_first_of("0123456789"), name.size()))))
    meant = {exact->name};
  return Error("unknown-target", "there is no target `{}`", name)
      .help(meant.empty() ? "the targets are " + join(names) + "; or give the path of a profile"
                          : "did you mean `" + join(meant, "` or `") + "`?")
      .usage();
}

Target find_target(const std::string& name, const fs::path& folder, int depth) {
  if (Target shipped = find_shipped(name)) return shipped;
  const fs::path path = folder / name;
  std::error_code missing;
  const uintmax_t size = fs::file_size(path, missing);
  if (missing && !lower_case(name).ends_with(".json")) throw unknown_target(name);
  if (depth == kLongestChain)
    throw Error("bad-profile", "more than {} profiles extend each other", kLongestChain).usage();
  if (!missing && size > kLargestFile)
    throw Error("bad-profile", "`{}` is too large to be a profile", name).usage();
  const MappedFile file(path);
  return std::make_shared<Profile>(read_profile(
      file.bytes(), path.stem().string(),
      [&](const std::string& base) { return *find_target(base, path.parent_path(), depth + 1); }));
}

}  // namespace

Target find_target(const std::string& name) { return find_target(name, {}, 0); }

// A release runs what the one before it does, within one major version.
Target find_shipped(const std::string& name) {
  const Name wanted(name);
  const Shipped* best = nullptr;
  for (const auto& [each, shipped] : by_name()) {
    const Ints padded = wanted.version.empty() ? Ints{} : wanted.version + Ints{0};
    if (each.family == wanted.family && part(each.version, 0, 1) == part(wanted.version, 0, 1) &&
        each.version <= padded)
      best = shipped;
  }
  return best != nullptr ? loaded(*best) : nullptr;
}

std::vector<Target> shipped_targets() {
  return mapped(by_name(), [](const auto& entry) { return loaded(*entry.second); });
}

std::string family_of(const Profile& profile) { return Name(profile.name).family; }

}  // namespace onnxport::targets
