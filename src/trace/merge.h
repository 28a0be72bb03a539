// Making one value of what several runs left.
#pragma once

#include "trace/memory.h"

namespace onnxport {

/// What an integer stands for. A label numbers alternatives, so it never counts.
enum class Role : uint8_t { Number, Size, Label };

/// The runs are the ways through a branch, or the stages of a loop. An item that a run lacks is
/// empty: nothing reads the result after that run.
class Merge {
 public:
  Merge() = default;
  Merge(const Merge&) = delete;
  Merge& operator=(const Merge&) = delete;
  virtual ~Merge() = default;

  /// Calls `visit` with the conditions and the memory of a run.
  virtual void in_run(size_t run, const std::function<void()>& visit) = 0;
  /// One item for each run becomes one that is right in all. Tensors have one type and rank.
  virtual Val join(const Vals& by_run) = 0;
  virtual Expr join(const std::vector<std::optional<Expr>>& by_run, Role role) = 0;
  /// A shape like this one from some run, that every run can make a tensor of.
  Dims neutral(const Dims& shape);

 protected:
  /// Whether `e` has a value before the runs.
  virtual bool is_older(Expr e) const = 0;
};

}  // namespace onnxport
