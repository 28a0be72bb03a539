// Loops among the nodes that a builder collects. `schedule` turns them into ONNX's Loop.
#pragma once

#include "ops/open.h"

namespace onnxport {

/// Runs `body` `count` times. It gets the number of the pass, an int64 scalar, and values that it
/// must hand on with the same types and shapes. A bool after them ends the loop once it is false.
Vals repeat(Dim count, const Vals& carried,
            const std::function<Vals(Val index, const Vals& carried)>& body);

/// A value that each pass hands to the next.
struct Carry {
  Val first, current, next;
};

/// Builds one loop. The body's nodes are ordinary ones that read placeholders. Those depend only on
/// the depth of the loop, so building the same loop twice gives the same node.
class LoopBuilder {
 public:
  /// With no `count`, only the passes decide when it ends.
  explicit LoopBuilder(std::optional<Dim> count);
  LoopBuilder(const LoopBuilder&) = delete;
  LoopBuilder& operator=(const LoopBuilder&) = delete;
  ~LoopBuilder();

  Val placeholder(int64_t slot, const TensorType& type) const;
  Val counter() const { return placeholder(kCounterSlot, {DType::Int64, {}}); }
  Dim index() const { return index_; }
  /// What `e` is in another pass, if only the index varies in it.
  Expr at_index(Expr e, Expr index) const;
  void set_count(Dim count) { count_ = count; }

  /// Until `end_pass`, the builder works inside a pass. What a pass requires is dropped by the next
  /// `start_pass`, so a body may be built again on better guesses.
  void start_pass();
  void assume(Cond cond);
  void end_pass();
  /// Calls `visit` as at the end of the last pass.
  void inside(const std::function<void()>& visit);
  /// Whether `e` may differ between passes.
  bool varies(Expr e) const;

  /// Results are numbered: those carried, then those `stacked` over the passes. The loop ends after
  /// a pass that makes `more` false. Call it where there is a first pass, if that is known.
  Node* finish(std::vector<Carry> carried, Cond more, const Vals& stacked = {});
  static Val result(Node* loop, size_t position, const TensorType& type);
  /// A zero that must be computed for the checks inside the passes to run, or empty.
  Val checks() const { return checks_; }

  static constexpr int64_t kCounterSlot = -1;

 private:
  void forget_requirements();

  OpenBuilder& builder_;
  std::optional<Dim> count_;
  int64_t depth_;
  size_t assumed_before_ = 0, required_before_;
  OpenBuilder::Sources outer_, inner_;
  Dim index_;
  std::vector<Cond> in_pass_;
  Val checks_;
  bool is_finished_ = false;
};

/// Makes the file compute `zero`, so that the checks behind it run.
void keep_checks(Val zero);

constexpr const char* kLoop = "onnxport::Loop";
constexpr const char* kPlaceholder = "onnxport::Placeholder";
constexpr const char* kLoopResult = "onnxport::LoopResult";

/// The inputs of a `kLoop` node, by role. `count` and `more` may be null.
struct LoopParts {
  explicit LoopParts(const Node& loop);

  int64_t depth;
  Value *count, *more, *counter;
  std::vector<Value*> first, current, next, stacked;
};

}  // namespace onnxport
