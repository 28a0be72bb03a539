// A stretch of the model that runs once for each way through its conditions.
#pragma once

#include "trace/merge.h"
#include "trace/recorder.h"

namespace onnxport {

/// The owner repeats the stretch while `start_run` says so, ends each run with `finish_run` or
/// `fail_run`, and then joins what the finished runs made. The first run is at the sizes that
/// the region was entered with; each other one is at sizes found for it. Regions nest.
class Region final : public Merge {
 public:
  explicit Region(Recorder& recorder);
  ~Region() override;

  bool start_run();
  void finish_run();
  /// The model raised, so the way here becomes a requirement on the inputs.
  void fail_run();
  /// For an exception that leaves the region at the example's sizes.
  void abandon();

  size_t finished_runs() const { return runs_.size(); }
  /// The first condition met, if any, and where.
  const std::optional<Branch>& first_branch() const { return root_.branch; }

  /// Whether any of its conditions depends on values, or on the pass of a loop.
  bool forks_on_values() const { return forks_on_values_; }
  /// Makes the file fail on the way of a finished run, if values lead there. Call it before any
  /// join.
  bool drop_run(size_t run);

  void in_run(size_t run, const std::function<void()>& visit) override;
  Val join(const Vals& by_run) override;
  Expr join(const std::vector<std::optional<Expr>>& by_run, Role role) override;
  /// Joins the writes to older tensors, and ends the region.
  void close();

  /// Follows the forks of earlier runs until `taken` is known. False if it is a new condition.
  bool retrace(Cond taken);
  void fork(Cond taken);
  void refuse_unless_raising(Error error);

 private:
  struct Fork {
    enum class State : uint8_t { Open, Finished, Failed } state = State::Open;  // of a leaf
    std::optional<Branch> branch;
    Val test;
    OpenBuilder::Sources tested_readings;
    bool is_test_negated = false;
    std::unique_ptr<Fork> if_true, if_false;
    size_t run = 0;
    size_t id = 0;

    Cond tested() const { return is_test_negated ? !branch->cond : branch->cond; }
    bool all_failed() const {
      return branch ? if_true->all_failed() && if_false->all_failed() : state == State::Failed;
    }
  };
  struct Run {
    std::vector<Cond> conds;
    Contents written;
    Point point;
    size_t epoch;
    OpenBuilder::Sources sources;
    Fork* leaf;
    Losses lost;
  };

  bool is_older(Expr e) const override;
  void join_sources();
  void confine_requirements();
  void set_requirements_aside();
  void take_requirements_back();
  void descend();
  Contents end_run(Fork::State state);
  bool move_to_open_leaf(Fork& fork, std::vector<Cond> conds);
  void record_outcomes(const Fork& fork);
  template <typename T, typename Choose>
  T join_tree(const Fork& fork, const std::vector<T>& by_run, Choose choose) const;
  void leave();

  Recorder& recorder_;
  Facts& facts_;
  size_t assumed_before_, required_before_;
  std::vector<Requirement> aside_;
  size_t lost_before_;
  Point entry_;
  OpenBuilder::Sources older_;
  Fork root_;
  Fork* cursor_ = &root_;
  std::vector<Run> runs_;
  size_t started_ = 0;
  std::optional<Error> refusal_;
  bool open_ = true;
  bool forks_on_values_ = false;
};

}  // namespace onnxport
