// Keeping a converted file readable: a node that a rewrite adds is named after the one it stands
// for.
#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace onnxport {

class Lineage {
 public:
  /// Takes note of the nodes whose name or metadata may say where they come from.
  explicit Lineage(Model& model);
  /// Gives each nameless node that was made from one of those a name, and that node's metadata.
  void pass_on(Model& model) const;

 private:
  struct Parent {
    std::string name;
    std::shared_ptr<const Extras> extras;
  };

  /// Rewrites hand a node's `where` on to what they build.
  std::unordered_map<std::shared_ptr<const Location>, Parent> parents_;
};

}  // namespace onnxport
