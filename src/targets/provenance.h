// What the nodes behind a value say about it.
#pragma once

#include "ir/graph.h"

namespace onnxport::targets {

using Values = std::vector<const Value*>;

/// False only if the way in which it is computed rules that out.
bool may_be_negative(const Value& x);

/// The inputs whose values, and not just whose shapes, decide the shape of the node's result.
Values shaping_inputs(const Node& node);

/// `values` and all that their elements are computed from. It does not go past a Shape or a Size.
Values sources_of(Values values);

/// Whether a shape in the body of a Loop depends on the index or on what is carried.
bool has_shapes_by_pass(const Graph& body);

/// Whether a condition may end a Loop before its count. ONNX Runtime and ONNX's own evaluator heed
/// that of the body also if the node is given none.
bool may_stop_early(const Node& loop);

/// Which of the index (0) and the condition (1) the body of a Loop reads, though the Loop gives no
/// count that fits 32 bits, or no condition. A body that may end the loop counts as reading it.
Ints unfed_inputs(const Node& loop);

}  // namespace onnxport::targets
