// What is known about the sizes at one place in a program.
#pragma once

#include <set>

#include "dims/solver.h"
#include "support/diagnostic.h"

namespace onnxport {

/// A condition that the source model puts on its inputs.
struct Requirement {
  Cond when;  // the branches that lead to it
  Cond cond;
  Location where;
  /// It holds by construction, so nothing has to check it.
  bool is_given = false;

  Cond whole() const { return (!when) | cond; }
};

/// The declared ranges, the requirements found so far, and the branches now being followed.
/// Proofs note which ends of the ranges they used, so that a run-time guard can check just those.
class Facts {
 public:
  Facts(Ranges ranges, Point point) : ranges_(std::move(ranges)), point_(std::move(point)) {}

  const Ranges& ranges() const { return ranges_; }
  /// The sizes at which the program is running.
  const Point& point() const { return point_; }
  void move_to(Point point) { point_ = std::move(point); }
  void assign(Expr symbol, Expr constant) { point_.assign(symbol, constant); }

  /// Whether `cond` holds at every size that can reach here. Unknown means no.
  bool prove(Cond cond);
  bool equal(Expr a, Expr b) { return a == b || prove(eq(a, b)); }
  bool equal(const Dims& a, const Dims& b);
  /// Like `prove`, for callers that are right or loud anyway outside the ranges.
  bool holds_in_ranges(Cond cond);
  /// `e` without the choices that are decided here.
  Expr simplify(Expr e);
  /// Sizes that reach here and meet `cond`, as close to `near` as is easy.
  Solution find(Cond cond, const Point& near) const;

  /// Records that the source fails where `cond` is false.
  void require(Cond cond, const Location& where);
  /// Records what holds by construction, such as that a count is at most a length.
  void know(Cond cond);
  /// In the order in which they were recorded.
  const std::vector<Requirement>& requirements() const { return requirements_; }
  /// Drops the requirements from `first` on that `which` accepts, and the proofs that used them.
  void forget(size_t first, const std::function<bool(const Requirement&)>& which);
  /// With none that the others imply.
  std::vector<Requirement> essential_requirements();
  bool point_is_legal() const;

  const std::vector<Cond>& assumed() const { return assumed_; }
  void assume(Cond cond) { assumed_.push_back(cond); }
  void retract_to(size_t count) { assumed_.resize(count); }

  /// The ends of the ranges that proofs have used.
  std::vector<Cond> relied_on() const;

 private:
  struct Proof {
    bool holds = false;
    bool noted = false;
    size_t requirements = 0;  // a failed proof may succeed once there are more
  };

  void add(const Requirement& requirement);
  Proof& proof_of(Cond cond);
  /// `cond`, then the facts that share sizes with it, directly or through each other.
  std::vector<Cond> with_related_facts(Cond cond) const;
  void note_reliance(const std::vector<Cond>& impossible);

  Ranges ranges_;
  Point point_;
  std::vector<Cond> assumed_;
  std::vector<Requirement> requirements_;
  std::vector<Cond> required_;                                        // Requirement::whole of each
  std::unordered_map<Cond, std::unordered_map<Cond, Proof>> proofs_;  // by what was assumed
  std::set<std::string> low_used_, high_used_;
};

/// Assumes conditions until the end of the block.
class Assuming {
 public:
  Assuming(Facts& facts, const std::vector<Cond>& conds)
      : facts_(facts), count_(facts.assumed().size()) {
    for (const Cond cond : conds) facts.assume(cond);
  }
  Assuming(const Assuming&) = delete;
  Assuming& operator=(const Assuming&) = delete;
  ~Assuming() { facts_.retract_to(count_); }

 private:
  Facts& facts_;
  size_t count_;
};

}  // namespace onnxport
