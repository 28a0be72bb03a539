// What `convert` asks of PyTorch, in a process that has it.
#pragma once

#include "driver/export.h"

namespace onnxport {

struct ConvertOptions;

/// A saved program that PyTorch's own kernels run.
class SavedSource : public Source {
 public:
  /// The inputs that it was exported with; empty unless they can be read without running code.
  virtual Tensors sample_inputs() = 0;
};

class PyTorch {
 public:
  virtual ~PyTorch() = default;
  /// `json` is the program as it was read, and the weights called `state` follow its inputs and
  /// outputs. Null if PyTorch is not installed.
  virtual std::unique_ptr<SavedSource> open_program(const std::filesystem::path& archive,
                                                    std::string_view json,
                                                    const std::vector<std::string>& state) = 0;
  /// The source is a TorchScript file.
  virtual Report convert_script(const ConvertOptions& options) = 0;
};

}  // namespace onnxport
