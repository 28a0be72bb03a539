// Finding shapes by capturing the model with as much as possible left open.
#pragma once

#include "driver/shape_draft.h"

namespace onnxport {

using Capturing = std::function<Captured(const ShapeTexts&, const Ranges&)>;

/// The capture's notes say what was found and, with `shows_strings`, how to ask for it again.
Captured search_shapes(ShapeDraft draft, const Capturing& capture, Source& source,
                       bool shows_strings);

}  // namespace onnxport
