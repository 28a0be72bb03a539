// What a profile's tests can ask about a node.
#pragma once

#include "targets/profile.h"

namespace onnxport::targets {

/// `text` is like "mode" or "rank(X)". Throws unless it means something for one of `operators`.
Property parse_property(const std::string& text, const std::optional<Operators>& operators);

/// Whether `value` is computed from constants and shapes alone.
bool is_from_sizes(const Value& value);
bool is_from_constants(const Value& value);
bool is_fixed(const TensorType& type);
/// Whether two results of an If are known to have other numbers of axes.
bool sides_differ_in_rank(const Node& node);

}  // namespace onnxport::targets
