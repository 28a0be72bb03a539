#include "cli/file_options.h"

#include "cli/inputs.h"

namespace onnxport {
namespace {

/// A name in a file may hold any character, so it ends at the last separator.
std::pair<std::string, std::string> name_and_value(const std::string& option) {
  const size_t at = option.find_last_of(":=");
  if (at == std::string::npos) return {"", option};
  return {option.substr(0, at), option.substr(at + 1)};
}

}  // namespace

TrialOptions FileOptions::read(Host& host) const {
  TrialOptions options{.ranges = InputOptions({}, ranges, {}).ranges()};
  for (const std::string& input : inputs)
    if (const auto [entry, is_new] = options.shapes.insert(name_and_value(input)); !is_new)
      throw Error("usage", "`--input {}` repeats an input", input).usage();
  Feed singles;
  for (const std::string& example : examples) {
    if (example.ends_with(".npz")) {
      options.examples.push_back(host.load_arrays(example));
      continue;
    }
    const auto [name, path] = name_and_value(example);
    for (const NamedTensor& array : host.load_arrays(path))
      singles.push_back({array.name.empty() ? name : array.name, array.tensor});
  }
  if (!singles.empty()) options.examples.push_back(singles);
  return options;
}

std::map<std::string, std::string> read_renamings(const std::vector<std::string>& options) {
  std::map<std::string, std::string> names;
  for (const std::string& option : options) {
    const size_t at = option.rfind('=');
    if (at == std::string::npos)
      throw Error("usage", "`--rename {}` is not of the form OLD=NEW", option).usage();
    if (!names.try_emplace(option.substr(0, at), option.substr(at + 1)).second)
      throw Error("usage", "`--rename {}` repeats a name", option).usage();
  }
  return names;
}

}  // namespace onnxport
