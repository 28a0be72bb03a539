// Connectionist temporal classification, by its forward recursion.
#include "aten/counting.h"
#include "aten/movement.h"
#include "aten/numerics.h"
#include "aten/table.h"
#include "ops/loop.h"

namespace onnxport {
namespace {

/// For each sample, its labels with a blank before, between and after them: [batch, states].
Val states_of(Val targets, Val lengths, Dim blank) {
  const Val counts = unsqueeze(lengths, 1), state = arange(2 * targets.dim(-1) + 1);
  // Targets are the rows of a matrix, or lie end to end.
  const Val first = targets.rank() == 2 ? unsqueeze(arange(targets.dim(0)) * targets.dim(1), 1)
                                        : running_count(counts) - counts;
  const Val is_label = equal(op("Mod", {state, scalar(2, DType::Int64)}), 1) & (state < 2 * counts);
  const Val labels = concat({cast(flatten(targets), DType::Int64), sizes({blank})}, 0);
  return gather(labels, 0, where(is_label, first + state / 2, -1));
}

/// `log_p` is [steps, batch, classes].
Val losses_of(Val log_p, Val targets, Val steps, Val lengths, Dim blank) {
  const Val labels = states_of(targets, lengths, blank), state = arange(labels.dim(1));
  const auto before = [&](Val x, int64_t distance) {
    return gather(x, 1, maximum(state - distance, 0));
  };
  // A path may skip the blank between two labels that differ.
  const Val may_skip = ~equal(labels, before(labels, 2)) & (state >= 2);
  const Val start =
      expand(where(equal(state, 0), scalar(0, log_p.dtype()), -kInfinity), labels.shape());
  const Val last = repeat(log_p.dim(0), {start}, [&](Val step, const Vals& carried) {
    const Val paths = carried[0];
    const Val arriving =
        log_add_exp(log_add_exp(paths, where(state >= 1, before(paths, 1), -kInfinity)),
                    where(may_skip, before(paths, 2), -kInfinity));
    const Val next = arriving + gather_elements(gather(log_p, 0, step), 1, labels);
    return Vals{where(step < unsqueeze(steps, 1), next, paths)};
  })[0];
  const Val end = unsqueeze(2 * lengths, 1);
  const Val on_label = where(end > 0, gather_elements(last, 1, maximum(end - 1, 0)), -kInfinity);
  return -squeeze(log_add_exp(gather_elements(last, 1, end), on_label), 1);
}

Val ctc_loss(Val log_p, Unpromoted targets, Unpromoted steps, Unpromoted given_lengths, Dim blank,
             int64_t reduction, bool zero_infinity) {
  const Val lengths = cast(flatten(given_lengths), DType::Int64);
  Val losses = losses_of(log_p.rank() == 2 ? unsqueeze(log_p, 1) : log_p, targets,
                         cast(flatten(steps), DType::Int64), lengths, blank);
  if (zero_infinity) losses = where(equal(losses, kInfinity), 0, losses);
  if (reduction == 0) return log_p.rank() == 2 ? squeeze(losses, 0) : losses;
  if (reduction == 1) losses = losses / cast(maximum(lengths, 1) * lengths.dim(0), losses.dtype());
  return reduce("ReduceSum", losses, {0}, false);
}

}  // namespace

void add_loss_ctc_lowerings(Table& table) {
  table.add("ctc_loss.Tensor", ctc_loss, Promote::Arithmetic);
  table.add(
      "ctc_loss.IntList",
      +[](Val log_p, Unpromoted targets, const Dims& steps, const Dims& lengths, Dim blank,
          int64_t reduction, bool zero_infinity) {
        return ctc_loss(log_p, targets, {sizes(steps)}, {sizes(lengths)}, blank, reduction,
                        zero_infinity);
      },
      Promote::Arithmetic);
}

}  // namespace onnxport
