// Which loops a recorded node belongs in.
#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace onnxport {

class Dependence {
 public:
  /// Whether `node` depends on a placeholder of the loop around it that has this depth.
  bool reads_loop(const Node& node, int64_t depth);

 private:
  std::unordered_map<const Node*, uint64_t> depths_;  // one bit for each
};

}  // namespace onnxport
