// The rounds of a loop, and its guesses.
#include "trace/loop.h"

#include <deque>
#include <ranges>

#include "aten/complex.h"
#include "ops/ops.h"
#include "ops/rules.h"
#include "support/setting.h"
#include "trace/arithmetic.h"

namespace onnxport {

Loop::Loop(Recorder& recorder, std::optional<Dim> count, Cond entered)
    : recorder_(recorder),
      facts_(recorder.facts()),
      count_(count),
      entered_(entered),
      entry_(facts_.point()),
      assumed_before_(facts_.assumed().size()),
      rounds_before_(recorder.rounds.size()),
      branches_before_(recorder.capture().branches.size()),
      loops_before_(recorder.capture().loops.size()),
      opened_(recorder.memory().fresh({})->storage->born),
      where_(recorder.where()),
      builder_(count),
      lost_at_entry_(recorder.memory().lost().size()) {
  recorder_.rounds.push_back(recorder_.new_number());
}

Loop::~Loop() {
  if (in_round_) {
    recorder_.memory().roll_back();
    recorder_.memory().close_journal();
  }
  facts_.retract_to(std::min(assumed_before_, facts_.assumed().size()));
  if (recorder_.rounds.size() <= rounds_before_) return;  // it finished
  recorder_.rounds.resize(rounds_before_);
  recorder_.capture().branches.resize(branches_before_);
  recorder_.capture().loops.resize(loops_before_);
  recorder_.move_to(entry_);
}

void Loop::move_to_a_pass() {
  Solution sizes = facts_.find(Expr::boolean(true), facts_.point());
  if (sizes.status != Solution::Status::Found)
    throw Error("loop-state", "no sizes were found at which this loop makes a pass")
        .at(*where_)
        .help("narrow the ranges");
  recorder_.move_to(std::move(sizes.point));
}

void Loop::start_round() {
  guess_ = std::exchange(next_guess_, {});
  recorder_.capture().branches.resize(branches_before_);
  recorder_.capture().loops.resize(loops_before_);
  recorder_.memory().open_journal();
  in_round_ = true;
  widened_ = false;
  lost_before_round_ = recorder_.memory().lost().size();
  for (const auto& [storage, contents] : guess_.storages)
    recorder_.memory().store(storage, contents);

  facts_.move_to(entry_);
  facts_.assume(entered_);
  builder_.start_pass();
  facts_.assign(index(), 0);
  for (const Number& number : guess_.numbers) {
    recorder_.read(guess_.slots[number.slot].current, !number.symbol.is_variable());
    facts_.assign(number.symbol, entry_.value(number.first));
  }
  for (const Carry& slot : guess_.slots)
    for (const Dim size : slot.current.shape())
      if (builder_.varies(size)) facts_.know(ge(size, 0));
  move_to_a_pass();
}

void Loop::assume(Cond cond) {
  if (facts_.prove(cond)) return;
  builder_.assume(cond);
  move_to_a_pass();
}

void Loop::end_round(Cond more) {
  more_ = more;
  written_ = recorder_.memory().roll_back();
  recorder_.memory().close_journal();
  in_round_ = false;
  builder_.end_pass();
  facts_.retract_to(assumed_before_);
  last_ = facts_.point();
  round_ = std::exchange(recorder_.rounds.back(), recorder_.new_number());
}

void Loop::inside(const std::function<void()>& visit) {
  const Assuming there_is_a_pass(facts_, {entered_});
  builder_.inside(visit);
}

void Loop::in_run(size_t stage, const std::function<void()>& visit) {
  const Setting<bool> merging(recorder_.is_merging, true);
  const Setting<std::vector<size_t>> rounds(
      recorder_.rounds,
      part(recorder_.rounds, 0, -1) + std::vector(stage != kBefore ? 1 : 0, round_));
  // A write in the pass cannot have reached what there was before it.
  std::deque<Setting<std::shared_ptr<const Error>>> readable;
  if (stage != kEnd)
    for (const auto& storage : recorder_.memory().lost() | std::views::drop(lost_at_entry_))
      readable.emplace_back(storage->unknown, nullptr);
  if (stage == kBefore) return visit();
  std::deque<Setting<Val>> contents;
  for (const auto& [storage, value] : stage == kStart ? guess_.storages : written_)
    contents.emplace_back(storage->contents, value);
  inside(visit);
}

/// A storage that one pass makes unreadable may have been read earlier in it, as the next will.
bool Loop::has_lost_older() const {
  return std::ranges::any_of(recorder_.memory().lost() | std::views::drop(lost_before_round_),
                             [&](const auto& storage) { return storage->born <= opened_; });
}

/// Tries in turn: the same in each pass, a fixed step, and the same from the second pass on.
std::optional<Expr> Loop::formula(Expr first, Expr now, Expr next, Role role) {
  const bool is_fixed = now == first;
  const auto known = guess_.formulas.find(now);
  if (!is_fixed && (known == guess_.formulas.end() || builder_.at_index(now, 0) != first))
    return {};
  bool holds = false, may_step = false;
  inside([&] {
    holds = now.sort() == Sort::Real ? next == builder_.at_index(now, index() + 1)
                                     : facts_.equal(next, builder_.at_index(now, index() + 1));
    next = facts_.simplify(next);
    may_step = !holds && is_fixed && role != Role::Label && now.sort() == Sort::Int &&
               !builder_.varies(next - now) &&
               (role != Role::Size || (next - now).is_constant() || prove(ge(next, now)));
  });
  const auto guessed = [&](Expr e, bool may_change) {
    next_guess_.formulas[e] = may_change;
    return e;
  };
  if (holds) return is_fixed ? now : guessed(now, known->second);
  if (may_step) return guessed(first + (next - now) * index(), true);
  if ((is_fixed || known->second) && !builder_.varies(next))
    return guessed(select(eq(index(), 0), first, next), false);
  return {};
}

/// Only a number that is multiplied, or added to another, in each pass can grow that far.
void Loop::require_no_overflow(Expr next) {
  const auto is_carried = [&](Expr symbol) {
    return std::ranges::any_of(guess_.numbers, [&](const Number& n) { return n.symbol == symbol; });
  };
  const auto carried = std::ranges::count_if(next.symbols(), is_carried);
  if (carried == 0) return;
  const auto is_scaled = [](int64_t k) { return k != 1 && k != -1; };
  const bool grows = next.kind() == Kind::Product ||
                     (next.kind() == Kind::Sum &&
                      (carried > 1 || std::ranges::any_of(next.coefficients(), is_scaled)));
  if (grows) facts_.require(fits_in_64_bits(next), *where_);
  for (const Expr part : next.args()) require_no_overflow(part);
}

Expr Loop::carried_number(Expr first, Expr now, Expr next, Role role) {
  // Numbers that have been equal so far share a symbol, so that shapes still fit each other.
  for (const Number& number : next_guess_.numbers)
    if (number.first == first && number.previous == now && number.next == next)
      if (role != Role::Size || !number.symbol.is_variable()) return number.symbol;
  bool is_size = role == Role::Size;
  if (!is_size && now.sort() == Sort::Int && !now.is_variable() && prove(ge(first, 0)))
    inside([&] { is_size = prove(ge(next, 0)); });
  const DType dtype = dtype_of(now.sort());
  Val handed_on;
  inside([&] {
    handed_on = recorder_.sizes(dtype, {1}, {next});
    if (role == Role::Number) require_no_overflow(next);
  });
  const size_t slot = next_guess_.slots.size();
  const Val current = carried_tensor(recorder_.sizes(dtype, {1}, {first}), handed_on, {dtype, {1}});
  const Setting<OpenBuilder::Sources> unchanged(recorder_.sources(), {});
  const Expr symbol = recorder_.read(current, is_size);
  next_guess_.numbers.push_back({first, now, next, symbol, slot});
  return symbol;
}

Expr Loop::join(const std::vector<std::optional<Expr>>& by_stage, Role role) {
  const Expr seen =
      by_stage[kStart].value_or(by_stage[kBefore].value_or(by_stage[kEnd].value_or(0)));
  const Expr blank = role == Role::Size          ? neutral({seen})[0]
                     : !builder_.varies(seen)    ? seen
                     : seen.sort() == Sort::Real ? Expr::real(0)
                                                 : 0;
  const Expr first = by_stage[kBefore].value_or(blank), now = by_stage[kStart].value_or(first),
             next = by_stage[kEnd].value_or(now);
  const std::optional<Expr> closed =
      formula(first, now, next, by_stage[kBefore] ? role : Role::Label);
  const Expr guess = closed ? *closed : carried_number(first, now, next, role);
  widened_ |= guess != by_stage[kStart];
  return guess;
}

Val Loop::carried_tensor(Val first, Val next, const TensorType& type) {
  const Val current = builder_.placeholder(std::ssize(next_guess_.slots), type);
  next_guess_.slots.push_back({first, current, next ? next : current});
  return current;
}

Val Loop::join(const Vals& by_stage) {
  const Val before = by_stage[kBefore], start = by_stage[kStart], end = by_stage[kEnd];
  if (before && before.is(start) && (!end || before.is(end))) return before;
  const Val seen = start ? start : before ? before : end;
  if (is_complex(seen.dtype())) {
    Vals pairs(by_stage.size());
    for (size_t stage = 0; stage < pairs.size(); ++stage)
      if (by_stage[stage]) in_run(stage, [&] { pairs[stage] = to_pairs(by_stage[stage]); });
    return from_pairs(join(pairs));
  }
  const Dims shape = mapped(iota(0, seen.rank()), [&](int64_t axis) {
    return join(
        mapped(by_stage, [&](Val x) { return x ? std::optional(x.dim(axis)) : std::nullopt; }),
        Role::Size);
  });
  const Val first = before ? before : full(neutral(seen.shape()), 0, seen.dtype());
  const Val current = carried_tensor(first, end, {seen.dtype(), shape});
  widened_ |= !current.is(start);
  return current;
}

void Loop::carry_storages() {
  for (const auto& [storage, next] : written_) {
    // Those of the guess itself are new in each round, and were joined as tensors.
    if (storage->born > opened_ || storage->unknown) continue;
    const Val first = storage->contents;
    Val handed_on = next;
    if (is_complex(next.dtype())) inside([&, whole = next] { handed_on = to_pairs(whole); });
    const Val stored = is_complex(first.dtype()) ? to_pairs(first) : first;
    const Val current = carried_tensor(stored, handed_on, stored->type);
    next_guess_.storages.emplace_back(storage, stored.is(first) ? current : from_pairs(current));
  }
}

bool Loop::is_settled() {
  carry_storages();
  const auto same_contents = [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.is(b.second);
  };
  return !widened_ && next_guess_.slots.size() == guess_.slots.size() &&
         std::ranges::equal(next_guess_.storages, guess_.storages, same_contents) &&
         !has_lost_older();
}

}  // namespace onnxport
