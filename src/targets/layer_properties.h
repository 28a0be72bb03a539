// The properties that tell whether a node is a plain layer, as small runtimes have them.
#pragma once

#include "targets/profile.h"

namespace onnxport::targets {

const std::map<std::string, Scalars (*)(const Node&)>& layer_properties();

}  // namespace onnxport::targets
