// Making a graph smaller without changing what it computes.
#pragma once

#include <limits>
#include <set>

#include "dims/facts.h"
#include "ir/graph.h"

namespace onnxport {

/// Runs a model that has no inputs on a real runtime, and gives its outputs; nothing if that fails.
/// The model needs no names, and its nodes may differ in opset. It is changed on the way.
using Evaluator = std::function<std::optional<std::vector<Tensor>>(Model&)>;

/// What the rewriter does besides its rules. Each can be switched off like one.
constexpr std::string_view kShareNodes = "share-nodes", kShareConstants = "share-constants",
                           kDecideBranches = "decide-branches";

struct SimplifyOptions {
  /// The opset that will be written. No rule may bring in an operator that it lacks.
  int opset = kOpset;
  /// For the constants that C++ cannot fold; may be empty.
  Evaluator evaluate;
  /// Switches off the rules that may change how results round.
  bool exact = false;
  /// The names of rules that are switched off.
  std::set<std::string, std::less<>> skipped;
  /// Called during long work, which it stops by throwing.
  std::function<void()> interrupt = [] {};
  /// How much one folded node may add to the file.
  double most_added_bytes = 64 << 10;
  /// How large its results may be, even if it adds nothing.
  double most_folded_bytes = std::numeric_limits<double>::infinity();
};

/// Infers types and rewrites the graph, between `opset::raise` and `opset::lower`. `facts` has a
/// range for each symbol in the inputs' shapes. New values and nodes need no names.
/// Returns whether a rule fired that may change how results round.
bool simplify(Model& model, Facts& facts, const SimplifyOptions& options);

/// The same for a captured graph, whose types are known, before its guard is added. It relies on no
/// range for a right result, and each output is still made by a node of its own graph.
void simplify_captured(Model& model, Facts& facts);

std::vector<std::string_view> rule_names();

}  // namespace onnxport
