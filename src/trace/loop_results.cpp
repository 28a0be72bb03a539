// The node of a loop whose guesses hold, and what the model has after it.
#include "aten/complex.h"
#include "ops/ops.h"
#include "trace/choice.h"
#include "trace/growth.h"
#include "trace/loop.h"

namespace onnxport {
namespace {

/// An axis of 1 is added once after the loop, and not in each pass.
Val scanned(const Growth& growth) {
  const Node* source = growth.piece->producer;
  return source != nullptr && source->op == "Unsqueeze" ? source->inputs[0] : growth.piece;
}

/// Pieces that are stacked along a first axis, as one tensor in which they follow each other.
Val laid_along(Val pieces, const Growth& growth, const LoopBuilder& loop) {
  const int64_t axis = growth.axis;
  const Dim passes = pieces.dim(0), each = growth.piece.dim(axis);
  Dims shape = growth.piece.shape();
  pieces = reshape(pieces, Dims{passes} + shape);
  shape[axis] = passes * each;
  const Val laid =
      reshape(permute(pieces, iota(1, axis + 1) + Ints{0} + iota(axis + 1, pieces.rank())), shape);
  if (growth.length == each) return laid;
  return slice(laid, axis, 0, (passes - 1) * each + loop.at_index(growth.length, passes - 1));
}

}  // namespace

/// A `while` that counts towards a bound.
std::optional<Dim> Loop::closed_count() {
  if (count_ || more_.kind() != Kind::NonNegative) return std::nullopt;
  const Dim slack = builder_.at_index(more_.arg(0), 0),
            step = slack - builder_.at_index(more_.arg(0), 1);
  if (!step.is_constant() || step.integer() <= 0 || builder_.varies(slack) ||
      more_.arg(0) != slack - step * index())
    return std::nullopt;
  return facts_.simplify(max(floor_div(slack, step) + 2, 1));
}

void Loop::finish() {
  recorder_.locate(where_);
  recorder_.rounds.resize(rounds_before_);
  guess_ = std::move(next_guess_);
  const bool is_entered = prove(entered_);
  const Val test = is_entered ? Val() : scalar(entered_, DType::Bool);
  std::vector<Carry> carried;
  Vals results(guess_.slots.size()), pieces;
  Val checks, counted;
  Dim passes;
  {
    const Assuming there_is_a_pass(facts_, {entered_});
    if (const std::optional<Dim> count = closed_count()) {
      builder_.set_count(*(count_ = count));
      more_ = Expr::boolean(true);
    }
    std::vector<std::optional<Growth>> growth;
    bool is_counted = false;
    builder_.inside([&] {
      is_counted = count_ && prove(more_);
      growth = find_growth(guess_.slots, recorder_.sources(), builder_,
                           is_counted ? count_ : std::nullopt);
      for (size_t i = 0; i < growth.size(); ++i)
        if (growth[i])
          pieces.push_back(scanned(*growth[i]));
        else
          carried.push_back(guess_.slots[i]);
      if (!is_counted)
        carried.push_back({ints({0}), builder_.placeholder(std::ssize(growth), {DType::Int64, {1}}),
                           sizes({index() + 1})});
    });
    Node* node = builder_.finish(carried, more_, pieces);
    checks = builder_.checks();
    facts_.move_to(entry_);
    if (!is_counted) counted = LoopBuilder::result(node, carried.size() - 1, {DType::Int64, {1}});
    passes = is_counted ? *count_ : recorder_.read(counted, true);

    // The types of the tensors name the numbers, so those come first.
    std::vector<size_t> positions;
    for (size_t i = 0, plain = 0, grown = carried.size(); i < growth.size(); ++i)
      positions.push_back(growth[i] ? grown++ : plain++);
    for (const Number& number : guess_.numbers)
      results[number.slot] = LoopBuilder::result(node, positions[number.slot],
                                                 guess_.slots[number.slot].current->type);
    read_results(results, passes);
    for (size_t i = 0; i < growth.size(); ++i) {
      const Carry& slot = guess_.slots[i];
      const DType dtype = slot.current.dtype();
      const Dims shape = growth[i] ? Dims{passes} + scanned(*growth[i]).shape()
                                   : mapped(slot.current.shape(), [&](Dim n) { return result(n); });
      results[i] = LoopBuilder::result(node, positions[i], {dtype, shape});
      if (!growth[i]) continue;
      const Val grown =
          concat({slot.first, laid_along(results[i], *growth[i], builder_)}, growth[i]->axis);
      // Its length may be shared with other tensors, by the loop's own symbol.
      const Dims shared = mapped(slot.current.shape(), [&](Dim n) { return result(n); });
      results[i] =
          grown.shape() == shared
              ? grown
              : recorder_.typed_node("Identity", {grown}, {}, {{dtype, shared}})->outputs[0];
    }
  }

  // With no pass, the Loop does not run at all: work was moved out of it that needs a first one.
  if (!is_entered) {
    const size_t group = recorder_.new_number();
    const auto either = [&](Val after, Val before, const TensorType& type) {
      const Val chosen = choice_of(test, after, before, type);
      recorder_.choice_groups().try_emplace(chosen->producer, group);
      return chosen;
    };
    for (const Number& number : guess_.numbers)
      results[number.slot] =
          either(results[number.slot], guess_.slots[number.slot].first, results[number.slot]->type);
    read_results(results, counted ? recorder_.read(either(counted, ints({0}), counted->type), true)
                                  : choose(entered_, passes, 0));
    for (size_t i = 0; i < results.size(); ++i) {
      const Carry& slot = guess_.slots[i];
      if (std::ranges::any_of(guess_.numbers, [&](const Number& n) { return n.slot == i; }))
        continue;
      results[i] = either(
          results[i], slot.first,
          {slot.current.dtype(), mapped(slot.current.shape(), [&](Dim n) { return result(n); })});
    }
    if (checks) checks = either(checks, scalar(0, DType::Int64), checks->type);
  }
  for (size_t i = 0; i < results.size(); ++i)
    tensors_after_[guess_.slots[i].current.get()] = results[i];
  for (const auto& [storage, contents] : guess_.storages)
    recorder_.memory().store(storage, result(contents));
  keep_checks(checks);
  const auto is_here = [&](const Location& where) {
    return where.line == where_->line && where.path == where_->path;
  };
  // Whether the loop goes on is no branch of its own.
  std::erase_if(recorder_.capture().branches, [&](const Branch& branch) {
    return is_here(branch.where) &&
           (branch.cond == entered_ || branch.cond == !entered_ || is_anonymous(branch.cond));
  });
  std::vector<Repetition>& known = recorder_.capture().loops;
  const Repetition loop{result(index()), *where_, facts_.assumed()};
  if (std::ranges::none_of(known, [&](const Repetition& other) {
        return is_here(other.where) && other.where.module == where_->module &&
               other.passes == loop.passes;
      }))
    known.push_back(loop);
  recorder_.move_to(facts_.point());
  recorder_.keep_to_legal_sizes();
}

/// Gives the numbers their readings, with the values that one pass would leave.
void Loop::read_results(const Vals& results, Dim passes) {
  const bool ran = entry_.satisfies(entered_);
  const auto at_least = [&](Expr reading, Expr value) {
    if (!facts_.point().has(reading)) facts_.assign(reading, value);
  };
  numbers_after_ = {{index(), passes}};
  if (passes.kind() == Kind::Symbol && is_anonymous(passes) && passes != count_) {
    at_least(passes, ran ? 1 : 0);
    facts_.know((!entered_) | ge(passes, 1));
    facts_.know(entered_ | eq(passes, 0));
    if (count_) facts_.know(le(passes, max(*count_, 0)));
  }
  for (const Number& number : guess_.numbers) {
    const Expr reading = recorder_.read(results[number.slot], !number.symbol.is_variable());
    at_least(reading, ran ? last_.value(number.next) : entry_.value(number.first));
    numbers_after_[number.symbol] = reading;
  }
}

Expr Loop::result(Expr guess) const {
  return facts_.simplify(substitute(guess, [&](Expr symbol) {
    const auto found = numbers_after_.find(symbol);
    return found != numbers_after_.end() ? found->second : symbol;
  }));
}

Val Loop::result(Val guess) const {
  if (is_complex(guess.dtype())) {
    for (const Carry& slot : guess_.slots)
      if (slot.current.rank() == guess.rank() + 1 && slot.current.dim(-1) == 2 &&
          slot.current.dtype() == part_type(guess.dtype()) && from_pairs(slot.current).is(guess))
        return from_pairs(result(slot.current));
  }
  const auto found = tensors_after_.find(guess.get());
  return found != tensors_after_.end() ? found->second : guess;
}

}  // namespace onnxport
