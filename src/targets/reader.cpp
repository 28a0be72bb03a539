#include "targets/reader.h"

#include <nlohmann/json.hpp>

#include "ops/schema.h"
#include "opset/opset.h"
#include "support/spelling.h"
#include "targets/properties.h"

namespace onnxport::targets {
namespace {

using Json = nlohmann::json;
using Words = std::vector<std::string>;

constexpr int kDeepestJson = 16;

template <typename... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw Error("bad-profile", format, std::forward<Args>(args)...);
}

[[noreturn]] void reject_word(std::string_view kind, const std::string& word, const Words& known) {
  const auto meant = nearest_word(word, known);
  throw Error("bad-profile", "there is no {} `{}`", kind, word)
      .help(meant ? fmt::format("did you mean `{}`?", *meant) : "");
}

/// Runs `read`, and says where it failed.
template <typename Read>
auto within(const std::string& place, const Read& read) {
  try {
    return read();
  } catch (Error& error) {
    throw contains(error.diagnostic.notes, "in " + place) ? std::move(error)
                                                          : error.note("in " + place);
  } catch (const Json::exception& error) {
    const std::string_view text = error.what();
    throw Error("bad-profile", "{}", text.substr(text.find("] ") + 2)).note("in " + place);
  }
}

void check_fields(const Json& object, const Words& known) {
  if (!object.is_object()) reject("an object was expected, not {}", object.type_name());
  for (const auto& [key, value] : object.items())
    if (!contains(known, key)) reject_word("field", key, known);
}

/// Calls `read` with the field, if it is there.
template <typename Read>
void with_field(const Json& object, const char* key, const Read& read) {
  if (object.contains(key)) within(fmt::format("`{}`", key), [&] { read(object.at(key)); });
}

template <typename T>
void read_field(const Json& object, const char* key, T& into) {
  with_field(object, key, [&](const Json& value) { into = value.get<T>(); });
}

Json as_list(const Json& given) { return given.is_array() ? given : Json::array({given}); }

size_t choice(std::string_view kind, const Json& given, const Words& known) {
  const auto found = std::ranges::find(known, lower_case(given.get<std::string>()));
  if (found == known.end()) reject_word(kind, given.get<std::string>(), known);
  return found - known.begin();
}

Operators read_operators(const Json& given) {
  Operators operators;
  for (const std::string& op : as_list(given).get<Words>()) {
    if (op.find("::") == std::string::npos && schema_history(op).empty())
      reject_word("operator", op,
                  mapped(schema_ops(), [](std::string_view each) { return std::string(each); }));
    operators.insert(op);
  }
  return operators;
}

std::pair<int, int> read_opsets(const Json& given) {
  const auto ends = given.get<std::vector<int>>();
  if (ends.size() != 2 || ends[0] > ends[1]) reject("the oldest and the newest were expected");
  return {ends[0], ends[1]};
}

Scalars read_scalars(const Json& given) {
  Scalars scalars;
  for (const Json& each : as_list(given))
    scalars.push_back(each.is_string()    ? Scalar(each.get<std::string>())
                      : each.is_boolean() ? Scalar(each.get<bool>() ? 1.0 : 0.0)
                                          : Scalar(each.get<double>()));
  return scalars;
}

/// Attributes are float32, and a profile writes them in decimal.
bool is_among(const Scalar& value, const Scalars& listed) {
  return std::ranges::any_of(listed, [&](const Scalar& each) {
    const double* number = std::get_if<double>(&each);
    return each == value || (number != nullptr && Scalar(static_cast<float>(*number)) == value);
  });
}

std::function<bool(const Scalar&)> read_demand(const Json& given) {
  if (!given.is_object())
    return [listed = read_scalars(given)](const Scalar& value) { return is_among(value, listed); };
  check_fields(given, {"not", "above", "below"});
  const Scalars excluded = read_scalars(given.value("not", Json::array()));
  const auto bound = [&](const char* key) {
    return given.contains(key) ? std::optional(given.at(key).get<double>()) : std::nullopt;
  };
  return [=, above = bound("above"), below = bound("below")](const Scalar& value) {
    const double* number = std::get_if<double>(&value);
    return !is_among(value, excluded) && (!above || (number != nullptr && *number > *above)) &&
           (!below || (number != nullptr && *number < *below));
  };
}

Test read_tests(const Json& given, const Row& row) {
  if (!given.is_object()) reject("an object was expected, not {}", given.type_name());
  std::vector<Test> tests;
  for (const auto& entry : given.items())
    tests.emplace_back([property = parse_property(entry.key(), row.operators),
                        demand = read_demand(entry.value())](const Node& node) {
      return std::ranges::any_of(property(node), demand);
    });
  return [tests](const Node& node) {
    return std::ranges::all_of(tests, [&](const Test& test) { return test(node); });
  };
}

std::string read_source(const Json& object, const Profile& profile, const std::string& otherwise) {
  const std::string key = object.value("source", otherwise);
  return profile.sources.contains(key) ? profile.sources.at(key) : key;
}

Row read_row(const Json& given, const Words& more_fields, const std::string& source) {
  check_fields(given,
               more_fields + Words{"operators", "except", "opsets", "id", "source", "silent"});
  if (!given.contains("operators")) reject("it lacks `operators`");
  Row row{.source = source};
  if (as_list(given.at("operators")) != Json::array({"*"}))
    row.operators = read_operators(given.at("operators"));
  with_field(given, "except", [&](const Json& list) { row.except = read_operators(list); });
  with_field(given, "opsets", [&](const Json& ends) {
    std::tie(row.first_opset, row.last_opset) = read_opsets(ends);
  });
  read_field(given, "id", row.id);
  read_field(given, "silent", row.is_silent);
  return row;
}

MissingTypes read_types(const Json& given, const std::string& source) {
  MissingTypes row{read_row(given, {"constraint", "lacks"}, source)};
  read_field(given, "constraint", row.constraint);
  if (!given.contains("lacks")) reject("it lacks `lacks`");
  for (const std::string& name : as_list(given.at("lacks")).get<Words>()) {
    const auto dtype = dtype_named(lower_case(name));
    if (!dtype)
      reject_word("element type", name, {"float32", "float64", "float16", "int64", "bool"});
    row.types.push_back(*dtype);
  }
  return row;
}

Limit read_limit(const Json& given, const std::string& source) {
  Limit row{read_row(given, {"when", "unless", "reason"}, source)};
  row.reason = given.value("reason", "the profile rules out this form");
  std::vector<Test> excuses;
  for (const Json& each : as_list(given.value("unless", Json::array())))
    excuses.push_back(read_tests(each, row));
  row.applies = [excuses,
                 when = read_tests(given.value("when", Json::object()), row)](const Node& node) {
    return when(node) && std::ranges::none_of(excuses, [&](const Test& t) { return t(node); });
  };
  return row;
}

void read_operator_list(const Json& given, Profile& profile) {
  check_fields(given, {"only", "add", "remove", "source"});
  with_field(given, "only", [&](const Json& list) {
    profile.only = read_operators(list);
    profile.removed.clear();
  });
  for (const std::string& op : read_operators(given.value("add", Json::array()))) {
    profile.removed.erase(op);
    if (profile.only) profile.only->insert(op);
  }
  profile.removed.merge(read_operators(given.value("remove", Json::array())));
}

void read_settings(const Json& given, Profile& profile) {
  read_field(given, "name", profile.name);
  read_field(given, "title", profile.title);
  read_field(given, "build", profile.build);
  read_field(given, "fixed_sizes", profile.fixed_sizes);
  read_field(given, "checks_both_sides", profile.checks_both_sides);
  read_field(given, "folds_constants", profile.folds_constants);
  read_field(given, "guesses_batch", profile.guesses_batch);
  if ((profile.folds_constants || profile.guesses_batch) && !profile.fixed_sizes)
    reject("`folds_constants` and `guesses_batch` need `fixed_sizes`");
  read_field(given, "lenient", profile.is_lenient);
  with_field(given, "runtime", [&](const Json& name) {
    const Words known = {"onnxruntime", "openvino", "mnn", "ncnn", "tensorrt", ""};
    profile.runtime = known[choice("runtime", name, known)];
  });
  with_field(given, "guard", [&](const Json& name) {
    profile.guard = static_cast<Guard>(choice("guard", name, {"expand", "reshape", "none", "nan"}));
  });
  with_field(given, "opsets", [&](const Json& ends) {
    const auto [first, last] = read_opsets(ends);
    profile.first_opset = std::max(first, opset::kOldest);
    profile.last_opset = std::min(last, newest_opset());
    if (profile.first_opset > profile.last_opset)
      reject("onnxport writes only opsets {} to {}", opset::kOldest, newest_opset());
  });
  with_field(given, "opset", [&](const Json& number) { profile.opset = number.get<int>(); });
  with_field(given, "ir_version",
             [&](const Json& number) { profile.ir_version = number.get<int>(); });
}

Profile read_object(const Json& given, const std::string& name,
                    const std::function<Profile(const std::string&)>& base) {
  check_fields(given, {"name",
                       "title",
                       "extends",
                       "runtime",
                       "opsets",
                       "opset",
                       "ir_version",
                       "fixed_sizes",
                       "checks_both_sides",
                       "folds_constants",
                       "guesses_batch",
                       "lenient",
                       "guard",
                       "build",
                       "operators",
                       "types",
                       "limits",
                       "lifts",
                       "sources",
                       "source"});
  Profile profile{.first_opset = opset::kOldest, .last_opset = newest_opset()};
  with_field(given, "extends",
             [&](const Json& other) { profile = base(other.get<std::string>()); });
  profile.name = name;
  profile.title = profile.runtime = "";
  profile.is_shipped = false;
  read_settings(given, profile);
  with_field(given, "sources", [&](const Json& sources) {
    for (const auto& [key, text] : sources.get<std::map<std::string, std::string>>())
      profile.sources[key] = text;
  });
  const auto source_of = [&](const Json& object) {
    return object.is_object() ? read_source(object, profile, given.value("source", "")) : "";
  };
  with_field(given, "operators", [&](const Json& list) {
    read_operator_list(list, profile);
    profile.operators_source = source_of(list);
  });
  with_field(given, "lifts", [&](const Json& ids) {
    for (const std::string& id : as_list(ids).get<Words>()) {
      const auto is_it = [&](const Row& row) { return row.id == id; };
      if (id.empty() ||
          std::erase_if(profile.types, is_it) + std::erase_if(profile.limits, is_it) == 0)
        reject_word("inherited row", id, mapped(profile.limits, &Row::id));
    }
  });
  const auto read_rows = [&](const char* key, auto& rows, const auto& read) {
    with_field(given, key, [&](const Json& list) {
      size_t number = 0;
      for (const Json& row : list.get_ref<const Json::array_t&>())
        within(fmt::format("row {}", ++number), [&] { rows.push_back(read(row, source_of(row))); });
    });
  };
  read_rows("types", profile.types, read_types);
  read_rows("limits", profile.limits, read_limit);
  return profile;
}

}  // namespace

Profile read_profile(std::string_view text, const std::string& name,
                     const std::function<Profile(const std::string&)>& base) {
  const auto shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    if (depth > kDeepestJson) reject("it is nested more than {} deep", kDeepestJson);
    return true;
  };
  try {
    return within(fmt::format("the profile `{}`", name),
                  [&] { return read_object(Json::parse(text, shallow, true, true), name, base); });
  } catch (Error& error) {
    throw error.usage();
  }
}

}  // namespace onnxport::targets
