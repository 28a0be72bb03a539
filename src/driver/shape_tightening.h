// Moving what a model requires of its sizes into the shapes themselves.
#pragma once

#include "driver/shape_draft.h"

namespace onnxport {

/// Fixes the sizes that have one value, ties those that vary together, and writes multiples and
/// ranges. `source` is run to find ties that no requirement shows; it may be null. Adds lines for
/// the report to `notes`, and returns whether the draft changed.
bool tighten(ShapeDraft& draft, const Captured& captured, Source* source,
             std::vector<std::string>& notes);

/// "text (file.py:12)"
std::string with_line(const std::string& text, const Location& where);

}  // namespace onnxport
