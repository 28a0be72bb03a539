// The parts of a saved program's JSON. A missing or mistyped field throws `Json::exception`.
#pragma once

#include <nlohmann/json.hpp>

#include "saved/program.h"

namespace onnxport::saved {

using Json = nlohmann::json;

/// The tag and the content of a union, which is an object with one member.
std::pair<std::string, const Json&> alternative(const Json& value);
const Json::array_t& items_of(const Json& list);

Argument read_argument(const Json& argument, int depth = 0);
Meta read_meta(const Json& meta);
Body read_body(const Json& graph, int depth = 0);

/// The dotted path of each leaf, in order, as `export` would name it.
std::vector<std::string> input_paths(const Json& module);
std::vector<std::string> output_paths(const Json& module);

}  // namespace onnxport::saved
