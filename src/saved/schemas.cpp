#include "saved/schemas.h"

#include <nlohmann/json.hpp>
#include <sstream>

namespace onnxport::saved {
namespace {

/// scripts/aten_schemas.py describes the fields.
struct Row {
  const char* op;
  const char* parameters;
  MemoryUse memory;
  const char* twin;
};

constexpr Row kRows[] = {
#include "saved/schemas.inc"
};

Arg default_from(const nlohmann::json& value) {
  if (value.is_array()) return {mapped(value, default_from)};
  if (value.is_string()) return {value.get<std::string>()};
  if (value.is_boolean()) return {Expr::boolean(value)};
  return {value.is_number_float() ? Expr::real(value) : Expr(value.get<int64_t>())};
}

Schema schema_from(const Row& row) {
  Schema schema{.memory = row.memory, .functional = row.twin != nullptr ? row.twin : row.op};
  std::istringstream words(row.parameters);
  for (std::string word; words >> word;) {
    const size_t end = word.find_first_of("?="), equals = word.find('=');
    schema.parameters.push_back({word.substr(0, end), end != equals,
                                 equals == std::string::npos ? Arg()
                                                             : default_from(nlohmann::json::parse(
                                                                   word.substr(equals + 1)))});
  }
  return schema;
}

}  // namespace

const Schema* Schema::find(const std::string& op) {
  static const auto schemas = [] {
    std::unordered_map<std::string, Schema> all;
    for (const Row& row : kRows) all.emplace(row.op, schema_from(row));
    return all;
  }();
  const auto found = schemas.find(op);
  return found == schemas.end() ? nullptr : &found->second;
}

}  // namespace onnxport::saved
