// Which tensors of a saved program share memory, and which weights it changes.
#pragma once

#include "saved/program.h"
#include "trace/memory.h"

namespace onnxport::saved {

enum class Sharing : uint8_t {
  Never,
  Always,
  /// As for `reshape`.
  ByStrides,
  /// As the operator's implementation happens to have it.
  Maybe,
};

/// Whether the results of an operator's step share the memory of its first argument.
Sharing sharing_of(const Body& body, const Step& step);

/// Gives a whole storage the order of axes that it had in PyTorch's example.
void set_layout(Place& place, const Meta& meta);

/// The body that a step only wraps, as `torch.no_grad()` makes it; null for any other step.
/// Its inputs are the arguments after it.
const Argument* wrapped_body(const Step& step);

/// The weights that a call changes, which are its state.
std::vector<const Weight*> changed_weights(const Program& program);

}  // namespace onnxport::saved
