// Which axes an operator treats as a mere list of samples. Private to this layer.
#pragma once

#include "ir/graph.h"

namespace onnxport::edit {

/// Whether its inputs are broadcast against each other and combined element by element.
bool is_elementwise(const Node& node);
bool is_recurrent(const Node& node);

/// Given that the results have an axis as long as this one: whether each position along it depends
/// only on the same position here. Unknown means no.
bool keeps_apart(const Node& node, size_t input, int64_t axis);

}  // namespace onnxport::edit
