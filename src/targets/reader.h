// Reading a profile from its JSON. Private to this layer.
#pragma once

#include "targets/profile.h"

namespace onnxport::targets {

/// `base` gives the profile that `extends` names. Throws a usage error that says where a fault is.
Profile read_profile(std::string_view text, const std::string& name,
                     const std::function<Profile(const std::string&)>& base);

}  // namespace onnxport::targets
