#include "driver/copy.h"

#include "onnx/reader.h"
#include "onnx/writable.h"

namespace onnxport {

Written copy_model(const std::filesystem::path& source, const std::filesystem::path& destination,
                   const CopyOptions& options, const Interrupt& interrupt) {
  const Loaded loaded = read_model(source, interrupt);
  Model& model = *loaded.model;
  make_writable(model);
  if (options.weights_as_inputs)
    for (Value* weight : initializers(model)) {
      if (!weight->constant) continue;
      weight->fallback = std::make_shared<const Tensor>(*weight->constant);
      weight->constant.reset();
      model.graph.inputs.push_back(weight);
    }
  Staging staging(destination);
  const Written written =
      write_model(model, staging, interrupt, options.external_data ? 0 : kLargestSingleFile);
  staging.commit();
  return written;
}

}  // namespace onnxport
