// From recorded values to a graph.
#pragma once

#include "trace/recorder.h"

namespace onnxport {

/// The nodes that `outputs` need, in order, with each choice as an If. A node goes in the
/// outermost graph in which the model computed it. Every output of every graph gets a producer
/// of its own there. Sizes stay as they are.
Graph schedule(Recorder& recorder, const Vals& outputs);

}  // namespace onnxport
