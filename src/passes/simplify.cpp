#include "passes/simplify.h"

#include "passes/passes.h"

namespace onnxport {

void simplify(Model& model, Facts& /*facts*/, const SimplifyOptions& /*options*/) {
  remove_dead_nodes(model);
}

}  // namespace onnxport
