// The runtime that `--target` names, for commands that are of no use without it.
#pragma once

#include "verify/programs.h"

namespace onnxport {

class Targeting;

class TargetRuntime {
 public:
  /// With no target it is `standard`. It is a usage error if the target cannot run files here.
  TargetRuntime(const std::optional<std::string>& target, Runtime& standard);

  Runtime& get() const { return *runtime_; }

 private:
  std::shared_ptr<Targeting> owner_;
  Runtime* runtime_;
};

}  // namespace onnxport
