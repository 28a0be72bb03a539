// The options that say on which inputs ONNX files are run.
#pragma once

#include "cli/cli.h"

namespace onnxport {

/// Each is as typed: "x:1,3,H,W", "H=32:64", and "inputs.npz" or "x:image.npy".
struct FileOptions {
  std::vector<std::string> inputs, ranges, examples;

  /// Each .npz file is one example, and all .npy files together are another.
  TrialOptions read(Host& host) const;
};

/// Each is as typed: "old=new".
std::map<std::string, std::string> read_renamings(const std::vector<std::string>& options);

}  // namespace onnxport
