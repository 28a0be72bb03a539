// Holding nodes and files against a profile.
#pragma once

#include <unordered_map>

#include "opset/limits.h"
#include "targets/profile.h"

namespace onnxport::targets {

struct Objection {
  std::string reason;
  bool is_silent = false;
  std::string source;
  /// Null if it is about the whole file.
  const Node* node = nullptr;
  /// Whether another device than the profile's may run it.
  bool is_tolerated = false;
};
using Objections = std::vector<Objection>;

class ProfileLimits : public opset::Limits {
 public:
  /// `opset` is the one that the file has, or will have.
  ProfileLimits(const Profile& profile, int opset) : profile_(profile), opset_(opset) {}

  /// All of them, those to its types included.
  Objections to_node(const Node& node) const;
  /// To the file's inputs and outputs, which no rewrite changes.
  Objections to_ports(const Graph& graph) const;

  std::optional<std::string> objection(const Node& node) const override;
  bool has_kernel(const Node& node, std::string_view constraint, DType dtype) const override;
  std::optional<DType> lacking_type(const Node& node) const override;
  bool is_lenient() const override { return profile_.is_lenient; }
  bool runs_loops() const override;

 private:
  struct Rows {
    std::vector<const MissingTypes*> types;
    std::vector<const Limit*> limits;
  };

  const Rows& rows_for(const std::string& op) const;
  Objections to_form(const Node& node) const;
  const MissingTypes* row_against(const Node& node, std::string_view constraint, DType dtype) const;
  std::optional<std::pair<DType, const MissingTypes*>> first_lack(const Node& node) const;

  const Profile& profile_;
  int opset_;
  mutable std::unordered_map<std::string, Rows> rows_;
};

/// The limits for nodes that will still be simplified: what is made of constants, and what only
/// reshapes, passes.
class EarlyLimits : public ProfileLimits {
 public:
  using ProfileLimits::ProfileLimits;

  std::optional<std::string> objection(const Node& node) const override;
  std::optional<DType> lacking_type(const Node& node) const override;
  bool has_deferred() const { return has_deferred_; }

 private:
  bool defers(const Node& node) const;

  mutable bool has_deferred_ = false;
};

/// A file that was read, in the form in which it was written, with the types that follow from it.
class Audit {
 public:
  /// Changes the model's nodes, and keeps pointers to its values.
  explicit Audit(Model& model);
  /// Those to the whole file, then those to the nodes in their order.
  Objections objections(const Profile& profile) const;

 private:
  const Model& model_;
  std::vector<Node> nodes_;
};

}  // namespace onnxport::targets
