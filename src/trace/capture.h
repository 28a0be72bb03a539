// What recording a model yields.
#pragma once

#include "dims/facts.h"
#include "ir/graph.h"

namespace onnxport {

/// A condition whose two sides are both in the graph.
struct Branch {
  Cond cond;
  Location where;
  std::vector<Cond> reached_when;
};

/// A loop of the model that is a Loop in the graph.
struct Repetition {
  Dim passes;
  Location where;
  std::vector<Cond> reached_when;
};

struct Capture {
  /// Plain ONNX: bodies are in place, sizes are nodes and the guard is tied in. The graph's inputs
  /// and outputs have their final, distinct names, and each output has a producer of its own.
  std::unique_ptr<Model> model;
  std::unique_ptr<Facts> facts;
  std::vector<Requirement> requirements;
  /// The ends of the ranges that the guard checks.
  std::vector<Cond> guarded;
  std::vector<Branch> branches;
  std::vector<Repetition> loops;
  /// The lines whose demands on values the file checks as it runs.
  std::vector<Location> value_checks;
  /// Lines for the report.
  std::vector<std::string> notes;
};

}  // namespace onnxport
