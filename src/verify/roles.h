// Which integers an input may hold, judged by how the graph uses it.
#pragma once

#include "ir/graph.h"

namespace onnxport {

struct Role {
  enum Kind { Number, Mask, Length, Index };  // each outranks those before it
  Kind kind = Number;
  /// For an index: the rows of the shortest table that it is looked up in.
  int64_t limit = INT64_MAX;
};

/// By the name of the input, for those that are not floats.
std::map<std::string, Role> roles_of_inputs(const Graph& graph);

}  // namespace onnxport
