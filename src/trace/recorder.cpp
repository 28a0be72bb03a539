#include "trace/recorder.h"

#include "ops/ops.h"
#include "ops/rules.h"
#include "trace/region.h"

namespace onnxport {
namespace {

/// A size that Python needs as a plain number gets one run for each value, up to this many.
constexpr size_t kMostValues = 8;

}  // namespace

std::string subject_of(Cond cond) {
  return is_anonymous(cond) ? "the values here" : fmt::format("`{}`", cond.str());
}

Recorder::Recorder(Capture& capture, const Signature& signature, Host host)
    : OpenBuilder(*capture.model, *capture.facts),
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
  cond = without_reals(cond);
  if (facts().prove(cond)) return;
  if (regions_.empty() || is_merging || !host_.may_catch()) {
    Builder::require(cond);
  } else if (!decide(cond)) {
    throw Error(kRejected, "onnxport can export this only where `{}`", cond.str())
        .at(*where())
        .help(advice_for(cond));
  }
}

bool Recorder::decide(Cond cond) {
  if (cond.is_constant()) return cond.is_true();
  cond = without_reals(cond);
  keep_to_legal_sizes();
  for (const Expr symbol : cond.symbols())
    if (!facts().point().has(symbol)) facts().assign(symbol, facts().point().value(symbol));
  const bool answer = facts().point().satisfies(cond);
  const Cond taken = answer ? cond : !cond;
  if (is_merging && !facts().prove(taken))
    throw Error("loop-state", "the items of this list cannot be kept in one tensor at all sizes")
        .at(*where())
        .help("give them the same shape");
  if (regions_.back()->retrace(taken)) return answer;
  if (facts().find(!taken, facts().point()).status == Solution::Status::Found) {
    host_.before_fork();
    regions_.back()->fork(taken);
  } else {
    Builder::require(taken);  // neither proved nor disproved, so the guard checks it
  }
  return answer;
}

Expr Recorder::without_reals(Expr e) {
  const auto is_real = [](Expr symbol) { return symbol.sort() == Sort::Real; };
  if (is_real(e) || std::ranges::none_of(e.symbols(), is_real)) return e;
  return named(e, false);
}

Expr Recorder::named(Expr e, bool is_size) {
  const Expr reading = read(sizes(dtype_of(e.sort()), {1}, {e}), is_size);
  if (const Expr symbol = reading.symbols().at(0); !facts().point().has(symbol))
    facts().assign(symbol, facts().point().value(e));
  return reading;
}

void Recorder::observe(Cond cond) {
  const Point& point = facts().point();
  const Cond open = substitute(cond, [&](Expr s) { return point.has(s) ? point.value(s) : s; });
  if (!open.is_constant())
    if (const Solution found = solve({open}, {}, {}); found.status == Solution::Status::Found)
      for (const Expr symbol : open.symbols()) facts().assign(symbol, found.point.value(symbol));
  if (epoch_ == 0 && !point.satisfies(cond)) move_to(point);
}

bool Recorder::has_few_values(Expr e) {
  if (e.sort() == Sort::Real && is_anonymous(e)) return false;
  std::vector<Cond> others = {ne(e, facts().point().value(e))};
  while (others.size() <= kMostValues) {
    const Solution other = facts().find(all_of(others), facts().point());
    if (other.status != Solution::Status::Found)
      return other.status == Solution::Status::None || !is_anonymous(e);
    others.push_back(ne(e, other.point.value(e)));
  }
  return false;
}

Error Recorder::frozen(Expr e, std::string_view use) {
  if (is_anonymous(e))
    return Error("value-dependent",
                 "a number that depends on tensor values or on the pass of a "
                 "loop is used {}",
                 use)
        .at(*where())
        .help(advice_for(e));
  return Error("frozen-size", "the size `{}` varies, but is used {}", e.str(), use)
      .at(*where())
      .note(fmt::format("the file would be right only where it is {}, as in the example; "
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

void Recorder::keep_to_legal_sizes() {
  if (epoch_ != 0 && !facts().point_is_legal()) move_to_legal_sizes();
}

Error Recorder::untraced(const std::string& reason) {
  const Cond side = all_of(facts().assumed());
  if (is_anonymous(side))
    return Error("untraced-side", "the model could not be followed for other values")
        .note("it raised: " + reason)
        .help(advice_for(side));
  return Error("untraced-side", "the model could not be followed where `{}`", side.str())
      .note(fmt::format("at {} it raised: {}", facts().point().str(), reason))
      .help(advice_for(side));
}

std::string Recorder::advice_for(Cond cond) {
  if (is_anonymous(cond))
    return "keep the values in tensors, as with `torch.where` for a choice or a tensor for a table";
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
