// What differs between two files.
#pragma once

#include "inspect/inspect.h"

namespace onnxport {

struct Change {
  /// "opset", "inputs", "operators", ...: the row of the summary.
  std::string topic;
  /// Which one, where the topic has several.
  std::string name;
  /// Empty for what a file does not have.
  std::string before, after;
};

struct NodeChange {
  enum class Kind : uint8_t { Changed, Added, Removed };

  Kind kind = Kind::Changed;
  std::string name;
  std::string op;
  std::vector<std::string> details;
  /// In the second file's listing; empty for a node that was removed.
  std::optional<size_t> position;
};

struct Changes {
  Inspection before, after;
  std::vector<Change> summary;
  /// Nodes are matched by name. Those that changed come first.
  std::vector<NodeChange> nodes;
  std::vector<std::string> notes;

  bool is_empty() const { return summary.empty() && nodes.empty(); }
};

Changes changes_between(Inspection before, Inspection after, const Interrupt& interrupt);

std::string_view name_of(NodeChange::Kind kind);
std::string to_text(const Changes& changes);
std::string to_json(const Changes& changes);

}  // namespace onnxport
