// The targets by name.
#pragma once

#include "targets/profile.h"

namespace onnxport::targets {

using Target = std::shared_ptr<const Profile>;

/// `name` is that of a shipped profile, perhaps with a later version, or the path of a file. Throws
/// a usage error if there is no such target.
Target find_target(const std::string& name);
/// Null unless a shipped profile goes by `name`.
Target find_shipped(const std::string& name);
/// By runtime, and then the oldest first.
std::vector<Target> shipped_targets();
/// "tensorrt" for `tensorrt-8.6`.
std::string family_of(const Profile& profile);

}  // namespace onnxport::targets
