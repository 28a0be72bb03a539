// The first step towards a signature.
#pragma once

#include "trace/signature.h"

namespace onnxport {

/// The inputs with the shapes that the strings give them, which need not fit the example.
std::vector<Port> declared_ports(const std::vector<NamedTensor>& example,
                                 const std::vector<std::string>& parameters,
                                 const std::map<std::string, std::string>& shapes);

}  // namespace onnxport
