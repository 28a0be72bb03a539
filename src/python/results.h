// Tying the tensors that an operator returns to places.
#pragma once

#include "python/arguments.h"

namespace onnxport::python {

/// The place of an operand, with its layout filled in if it is a constant.
const PlacePtr& place_with_layout(Session& session, nanobind::handle tensor);

/// A place for `result`, which has memory of its own and was computed from `operands`.
PlacePtr fresh_result(Session& session, const Schema& schema, const Objects& operands,
                      nanobind::handle result, Val value);

/// Notes that `refusal` will end the export, and binds the new tensors among `results` to made-up
/// values, so that the model goes on and shows what else is lacking.
void go_on_without(Session& session, Error refusal, const Objects& operands,
                   const Objects& results);

}  // namespace onnxport::python
