#include "passes/passes.h"

namespace onnxport {

void finish(Model& model, Facts& facts) {
  transpose_constants(model);
  fix_reshape_targets(model, facts);
  remove_dead_nodes(model);
  assign_names(model);
}

}  // namespace onnxport
