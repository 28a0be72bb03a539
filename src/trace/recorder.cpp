#include "trace/recorder.h"

#include "trace/region.h"

namespace onnxport {
namespace {

/// A size that Python needs as a plain number gets one run for each value, up to this many.
constexpr size_t kMostValues = 8;

}  // namespace

Recorder::Recorder(Capture& capture, const Signature& signature, Host host)
    : Builder(*capture.model, *capture.facts),
      capture_(capture),
      signature_(signature),
      host_(std::move(host)) {
  for (const Port& port : signature.inputs) {
    Value* input = model().add_value(port.type);
    input->name = port.name;
    model().graph.inputs.push_back(input);
    inputs_.emplace_back(input);
  }
}

void Recorder::refuse_unless_raising(Error error) {
  regions_.back()->refuse_unless_raising(std::move(error));
}

void Recorder::require(Cond cond) {
  if (facts().prove(cond)) return;
  if (regions_.empty() || !host_.may_catch()) {
    Builder::require(cond);
  } else if (!decide(cond)) {
    throw Error(kRejected, "onnxport can export this only where `{}`", cond.str())
        .at(*where())
        .help(advice_for(cond));
  }
}

bool Recorder::decide(Cond cond) {
  if (cond.is_constant()) return cond.is_true();
  const bool answer = facts().point().satisfies(cond);
  const Cond taken = answer ? cond : !cond;
  if (regions_.back()->retrace(taken)) return answer;
  if (facts().find(!taken, facts().point()).status == Solution::Status::Found) {
    host_.before_fork();
    regions_.back()->fork(taken);
  } else {
    Builder::require(taken);  // neither proved nor disproved, so the guard checks it
  }
  return answer;
}

bool Recorder::has_few_values(Expr e) {
  std::vector<Cond> others = {ne(e, facts().point().value(e))};
  while (others.size() <= kMostValues) {
    const Solution other = facts().find(all_of(others), facts().point());
    if (other.status != Solution::Status::Found) return true;
    others.push_back(ne(e, other.point.value(e)));
  }
  return false;
}

Error Recorder::frozen(Expr e, std::string_view use) {
  return Error("frozen-size", "the size `{}` varies, but is used {}", e.str(), use)
      .at(*where())
      .note(fmt::format("the file would be right only where it is {}, as in the example; loops and "
                        "lookups over more than {} values of a size are not supported",
                        signature_.example.value(e).str(), kMostValues))
      .help(advice_for(eq(e, signature_.example.value(e))));
}

Expr Recorder::pin(Expr e, std::string_view use) {
  if (e.is_constant()) return e;
  const Expr value = facts().point().value(e);
  if (facts().equal(e, value)) return value;
  if (!has_few_values(e)) throw frozen(e, use);
  decide(eq(e, value));
  return value;
}

Expr Recorder::pin_unless_raising(Expr e, std::string_view use) {
  if (has_few_values(e)) return pin(e, use);
  refuse_unless_raising(frozen(e, use));
  return facts().point().value(e);
}

void Recorder::move_to(Point point) {
  facts().move_to(std::move(point));
  epoch_ = ++epochs_;
}

bool Recorder::move_to_legal_sizes() {
  Solution legal = facts().find(Expr::boolean(true), facts().point());
  if (legal.status == Solution::Status::Found) move_to(std::move(legal.point));
  return legal.status == Solution::Status::Found;
}

Error Recorder::untraced(const std::string& reason) {
  const Cond side = all_of(facts().assumed());
  return Error("untraced-side", "the model could not be followed where `{}`", side.str())
      .note(fmt::format("at {} it raised: {}", facts().point().str(), reason))
      .help(advice_for(side));
}

std::string Recorder::advice_for(Cond cond) {
  const Point& example = signature_.example;
  const Cond flipped = example.satisfies(cond) ? !cond : cond;
  if (cond.symbols().size() == 1) {
    const Dim size = cond.symbols()[0];
    Range range = signature_.ranges.at(size.name());
    const auto nearest = [&](Cond side) {
      return solve({flipped, side}, signature_.ranges, example);
    };
    if (const Solution above = nearest(gt(size, example.value(size)));
        above.status == Solution::Status::Found)
      range.high = above.point.integer(size) - 1;
    if (const Solution below = nearest(lt(size, example.value(size)));
        below.status == Solution::Status::Found)
      range.low = below.point.integer(size) + 1;
    if (range.low < range.high)
      return fmt::format("narrow the range of `{}` to {}", size.name(), range.str());
  }
  const auto fixed = [&](Dim size) {
    return fmt::format("{} for `{}`", example.integer(size), size.name());
  };
  return fmt::format("write {} in the shapes, and export one file for each size",
                     join(mapped(cond.symbols(), fixed), " and "));
}

}  // namespace onnxport
