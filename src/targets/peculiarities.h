// Relations between a node's shapes, attributes and inputs on which runtimes stumble.
#pragma once

#include "ir/graph.h"

namespace onnxport::targets {

/// The values of the property `has`, which docs/profiles.md lists. In doubt, a node has one.
std::vector<std::string> peculiarities(const Node& node);

}  // namespace onnxport::targets
