// What the JSON of all reports shares.
#pragma once

#include <nlohmann/json.hpp>

#include "ir/graph.h"

namespace onnxport {

using ReportJson = nlohmann::ordered_json;

/// Names from a file need not be UTF-8.
inline std::string dumped(const ReportJson& json) {
  return json.dump(2, ' ', true, ReportJson::error_handler_t::replace);
}

inline ReportJson or_null(const std::string& text) {
  return text.empty() ? ReportJson() : ReportJson(text);
}

inline ReportJson axis_json(Dim dim) {
  return dim.is_constant() ? ReportJson(dim.integer()) : ReportJson(dim.str());
}

inline ReportJson port_json(const std::string& name, const TensorType& type) {
  return {{"name", name},
          {"dtype", name_of(type.dtype)},
          {"shape", type.ranked ? ReportJson(mapped(type.shape, axis_json)) : ReportJson()}};
}

}  // namespace onnxport
