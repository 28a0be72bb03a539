// The changes between two neighbouring versions of an operator that follow from tables.
#pragma once

#include "ops/schema.h"
#include "opset/rewrite.h"

namespace onnxport::opset {

/// Turns attributes into inputs or back, spells out defaults that differ, and drops attributes that
/// `to` lacks and that are at their defaults. It refuses any other attribute that `to` lacks.
void adapt(Context& context, Node& node, const OpSchema& from, const OpSchema& to);

/// Drops the inputs and outputs that are left out at the end, and refuses unless the rest fit `to`.
void check_counts(Node& node, const OpSchema& to);

}  // namespace onnxport::opset
