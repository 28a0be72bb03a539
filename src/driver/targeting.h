// The target of an export or a conversion: what runs files for it, and what the report says of it.
#pragma once

#include "driver/export.h"
#include "targets/catalog.h"
#include "targets/fit.h"

namespace onnxport {

struct TargetReport {
  /// Whether verification ran on the target itself. Otherwise its profile alone was held against
  /// the file.
  bool ran_on_target = false;
  std::map<std::string, size_t> rebuilt;
  /// The command that makes the target's own file; may be empty.
  std::string build;
};

class Targeting {
 public:
  /// Throws a usage error for a target or an opset that is not available.
  explicit Targeting(const ExportOptions& options);

  const targets::Profile& profile() const { return *profile_; }
  /// The target's own runtime if it is installed, and otherwise `standard`.
  Runtime& runtime(Runtime& standard);
  /// Runs `verify` on that runtime. If it fails only there, the error says so.
  Verification verified(Runtime& standard, const std::function<Verification(Runtime&)>& verify);
  /// For a report that has its path, inputs and verification. `usual` has the sizes to tune for.
  void describe(const targets::Fitted& fitted, const Ranges& ranges, const Point& usual,
                Report& report) const;

 private:
  /// Whether a runtime of this name is the target in its right version.
  bool is_target(std::string runtime) const;

  targets::Target profile_;
  std::unique_ptr<Runtime> own_;
};

}  // namespace onnxport
