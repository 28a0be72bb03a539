// Simplifying as `targets::fit` asks for it, with a runtime for the constants that C++ cannot fold.
#pragma once

#include "passes/simplify.h"
#include "support/staging.h"
#include "verify/programs.h"

namespace onnxport {

class Simplifier {
 public:
  Simplifier(Model& model, Facts& facts, SimplifyOptions options)
      : model_(model), facts_(facts), options_(std::move(options)) {}

  /// The runtime's files go beside those of `staging`.
  void fold_on(Runtime& runtime, const Staging& staging) {
    runtime_ = &runtime, staging_ = &staging;
  }
  void operator()(int opset, double added_bytes);
  bool changed_rounding() const { return changed_rounding_; }

 private:
  std::optional<Tensors> evaluate(Model& part, int opset);

  Model& model_;
  Facts& facts_;
  SimplifyOptions options_;
  Runtime* runtime_ = nullptr;
  const Staging* staging_ = nullptr;
  int newest_opset_ = model_.opsets.contains("") ? model_.opsets.at("") : 0;
  bool changed_rounding_ = false;
};

}  // namespace onnxport
