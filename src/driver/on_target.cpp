#include "driver/on_target.h"

#include "driver/targeting.h"

namespace onnxport {

TargetRuntime::TargetRuntime(const std::optional<std::string>& target, Runtime& standard)
    : runtime_(&standard) {
  if (!target) return;
  owner_ = std::make_shared<Targeting>(ExportOptions{.target = *target});
  runtime_ = &owner_->runtime(standard);
  if (runtime_ == &standard && owner_->profile().runtime != kDefaultTarget)
    throw Error("no-runtime", "nothing here can run files for `{}`", owner_->profile().name)
        .help(
            "install that runtime's Python package in the target's version; `onnxport check "
            "--target` needs none")
        .usage();
}

}  // namespace onnxport
