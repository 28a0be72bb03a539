// A loop of the model, found by running its body on guesses until they hold.
#pragma once

#include "ops/loop.h"
#include "trace/merge.h"
#include "trace/recorder.h"

namespace onnxport {

/// Each round runs the body once, for any pass, on a guess of what a pass starts with. The first
/// guess is that nothing changes. The owner then joins what there was before the loop, at the start
/// of the pass and at its end, which gives the next guess. When that is the same, it finishes.
class Loop final : public Merge {
 public:
  enum Stage : uint8_t { kBefore, kStart, kEnd };

  /// `entered` says whether there is a first pass.
  Loop(Recorder& recorder, std::optional<Dim> count, Cond entered);
  ~Loop() override;

  Dim index() const { return builder_.index(); }
  void start_round();
  /// Something that holds at the start of each pass.
  void assume(Cond cond);
  /// `more` says whether another pass follows, as far as the count allows.
  void end_round(Cond more);

  void in_run(size_t stage, const std::function<void()>& visit) override;
  Val join(const Vals& by_stage) override;
  Expr join(const std::vector<std::optional<Expr>>& by_stage, Role role) override;

  /// After the joins: whether they gave the guess that the round was run on.
  bool is_settled();
  void finish();
  /// What something from the last joins is after the loop.
  Val result(Val guess) const;
  Expr result(Expr guess) const;

 private:
  /// A number with no closed form, which the passes hand on.
  struct Number {
    Expr first, previous, next, symbol;
    size_t slot;
  };
  struct Guess {
    std::vector<Carry> slots;
    std::vector<Number> numbers;
    /// Numbers that are formulas of the index, and whether each may still be guessed anew.
    std::unordered_map<Expr, bool> formulas;
    std::vector<std::pair<std::shared_ptr<Storage>, Val>> storages;
  };

  bool is_older(Expr e) const override { return !builder_.varies(e); }
  void inside(const std::function<void()>& visit);
  void move_to_a_pass();
  std::optional<Expr> formula(Expr first, Expr now, Expr next, Role role);
  void require_no_overflow(Expr next);
  Expr carried_number(Expr first, Expr now, Expr next, Role role);
  Val carried_tensor(Val first, Val next, const TensorType& type);
  void carry_storages();
  bool has_lost_older() const;
  std::optional<Dim> closed_count();
  void read_results(const std::vector<Val>& results, Dim passes);

  Recorder& recorder_;
  Facts& facts_;
  std::optional<Dim> count_;
  Cond entered_, more_;
  Point entry_, last_;
  size_t assumed_before_, rounds_before_, branches_before_, loops_before_;
  size_t opened_;  // on Memory's clock
  std::shared_ptr<const Location> where_;
  LoopBuilder builder_;
  Guess guess_, next_guess_;
  Contents written_;
  size_t lost_at_entry_, lost_before_round_ = 0;  // counts of Memory::lost
  size_t round_ = 0;
  bool in_round_ = false, widened_ = false;
  std::unordered_map<const Value*, Val> tensors_after_;
  std::unordered_map<Expr, Expr> numbers_after_;
};

}  // namespace onnxport
