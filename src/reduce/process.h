// Running the user's program, without a shell.
#pragma once

#include "onnx/writer.h"

namespace onnxport::reduce {

struct Ended {
  /// "exits with status 1"; empty if it succeeded.
  std::string failure;
  /// The ends of what it wrote.
  std::string out, err;
};

/// After `seconds`, or once the program ends, all processes that it started are killed. It is a
/// usage error if it cannot be started.
Ended run_process(const std::vector<std::string>& arguments, double seconds,
                  const Interrupt& interrupt);

}  // namespace onnxport::reduce
