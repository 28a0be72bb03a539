// The builder of one capture. It answers conditions on sizes and remembers the sides left open.
#pragma once

#include "ops/open.h"
#include "trace/capture.h"
#include "trace/memory.h"
#include "trace/signature.h"

namespace onnxport {

class Region;

class Recorder : public OpenBuilder {
 public:
  /// What the recorder must ask of the running program.
  struct Host {
    /// Called when a condition turns out to have two sides; it may throw.
    std::function<void()> before_fork;
    /// Whether the model might catch an exception from here and go on.
    std::function<bool()> may_catch;
  };
  /// The code of the Error that `require` throws on the failing side of a condition.
  static constexpr std::string_view kRejected = "unsupported-size";

  Recorder(Capture& capture, const Signature& signature, Host host);

  const Vals& inputs() const { return inputs_; }
  Capture& capture() { return capture_; }
  const Signature& signature() const { return signature_; }
  Memory& memory() { return memory_; }

  /// Where the model may catch the failure, both sides are recorded instead.
  void require(Cond cond) override;
  bool decide(Cond cond) override;
  Expr pin(Expr e, std::string_view use) override;
  /// Like `pin`, but a refusal waits until the run ends normally, and so never comes for text
  /// that only goes into an exception.
  Expr pin_unless_raising(Expr e, std::string_view use);

  /// Counts the moves between sizes. It is 0 at the example, and real tensors made in another
  /// epoch have other sizes.
  size_t epoch() const { return epoch_; }
  /// After a requirement was found that the present sizes break: moves to sizes that reach the
  /// same place and meet it, if there are any.
  bool move_to_legal_sizes();
  /// The same, if the run has left the example and the present sizes break a requirement.
  void keep_to_legal_sizes();
  /// From here on, the real tensors are stand-ins.
  void move_to(Point point);
  /// `cond` holds of the real tensors. Readings that have no value yet get one that meets it.
  void observe(Cond cond);
  /// An integer or a condition that has real readings in it becomes a reading of its own, since
  /// nothing can be proved of those.
  Expr without_reals(Expr e);
  /// A reading that has the value of `e`, and hides how it is computed.
  Expr named(Expr e, bool is_size);

  /// How to change the ranges so that `cond` keeps the answer that it has at the example.
  std::string advice_for(Cond cond);

  /// The refusal for a side of a branch that failed for a reason that proves nothing.
  Error untraced(const std::string& reason);
  /// Refuses the export if the present run ends normally.
  void refuse_unless_raising(Error error);
  bool is_branching() const { return regions_.size() > 1; }

  /// Choices made at the same join can share one If.
  std::unordered_map<const Node*, size_t>& choice_groups() { return choice_groups_; }
  size_t new_number() { return ++numbers_; }

  /// A number for each round of a loop that is under way. A round's tensors end with it.
  std::vector<size_t> rounds;
  /// While runs are being joined, nothing can run again, so no condition may fork.
  bool is_merging = false;

 private:
  friend class Region;

  bool has_few_values(Expr e);
  Error frozen(Expr e, std::string_view use);

  Capture& capture_;
  const Signature& signature_;
  Host host_;
  Vals inputs_;
  Memory memory_;
  std::vector<Region*> regions_;
  std::unordered_map<const Node*, size_t> choice_groups_;
  size_t epoch_ = 0;
  size_t epochs_ = 0;
  size_t numbers_ = 0;
};

/// For messages: "`T > 8`", or "the values here".
std::string subject_of(Cond cond);

}  // namespace onnxport
