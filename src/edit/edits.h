// Changes to a model's inputs and outputs.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace onnxport {

/// They apply in the order of the members, and every name is the source's.
struct Edits {
  /// Tensors that become the first inputs. What computed them goes.
  std::vector<std::string> inputs;
  /// Tensors that become the outputs, in place of the source's.
  std::vector<std::string> outputs;
  /// Outputs to leave out, and inputs that nothing then reads.
  std::vector<std::string> dropped;
  /// New names for inputs and outputs, by the old ones.
  std::map<std::string, std::string> renamed;

  bool empty() const {
    return inputs.empty() && outputs.empty() && dropped.empty() && renamed.empty();
  }
};

}  // namespace onnxport
