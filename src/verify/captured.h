// Holding an exported file against the model that it was captured from.
#pragma once

#include "onnx/writer.h"
#include "verify/verify.h"

namespace onnxport {

/// Runs `file` on `runtime`, and `source`, on the examples, of which the first is the one that was
/// captured, and on other values and sizes. Throws Error at the first difference, which `trusted`
/// helps to trace.
Verification verify_export(const std::filesystem::path& file, const Capture& capture,
                           const Signature& signature, const std::vector<Example>& examples,
                           Source& source, Runtime& runtime, Runtime& trusted,
                           const Interrupt& interrupt);

}  // namespace onnxport
