// Picking the facts that bear on a question. Private to this layer.
#pragma once

#include "dims/expr.h"

namespace onnxport {

/// `conds`, then the facts that share symbols with them, directly or through each other.
std::vector<Cond> with_related(std::vector<Cond> conds, const std::vector<Cond>& facts);

/// `cond`, then the facts that could help to show it impossible. A point that meets these may
/// still go against the other facts.
std::vector<Cond> for_refuting(Cond cond, const std::vector<Cond>& facts);

}  // namespace onnxport
