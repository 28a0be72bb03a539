#include "passes/passes.h"

namespace onnxport {

void finish(Model& model) {
  remove_dead_nodes(model);
  assign_names(model);
}

}  // namespace onnxport
