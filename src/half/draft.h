// Copies of a model that are changed and then run.
#pragma once

#include "onnx/writer.h"
#include "verify/files.h"

namespace onnxport::half {

/// It shares the bytes of the constants. All copies of one model, and their copies, give the same
/// id to the same node or value.
std::unique_ptr<Model> copy_of(const Model& model);

/// Adds a node with one result to `nodes`, in the model's opset, and returns that result.
Value* append(Model& model, std::vector<Node*>& nodes, std::string op, std::vector<Value*> inputs,
              TensorType result, Attributes attributes = {});
/// The same for a Cast, which is named after `x`.
Value* append_cast(Model& model, std::vector<Node*>& nodes, Value* x, DType dtype);

/// A model as a file beside the staged one, which lasts as long as this does.
class Draft {
 public:
  /// Random operators get seeds, so that all drafts of one model draw the same numbers.
  Draft(Model& model, const Staging& beside, const Interrupt& interrupt);

  void load(Runtime& runtime, bool as_written);
  /// The tensors in each output.
  std::vector<Tensors> run(const Feed& feed);

 private:
  Staging staging_;
  bool is_random_;
  Runtime* runtime_ = nullptr;
  bool as_written_ = false, has_run_ = false;
};

}  // namespace onnxport::half
