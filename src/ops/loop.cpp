#include "ops/loop.h"

#include "ops/ops.h"
#include "support/setting.h"

namespace onnxport {
namespace {

/// A loop with no count still needs a condition that holds only in its passes, so that nothing
/// that they require is taken to hold outside.
constexpr int64_t kEndless = int64_t{1} << 30;
constexpr int64_t kChecksSlot = -2;
constexpr int64_t kFixedInputs = 3;

}  // namespace

LoopBuilder::LoopBuilder(std::optional<Dim> count)
    : builder_(OpenBuilder::current()),
      count_(count),
      depth_(builder_.loop_depth++),
      required_before_(facts().requirements().size()),
      outer_(builder_.sources()) {
  const Setting<OpenBuilder::Sources> unchanged(builder_.sources(), {});
  index_ = builder_.read(counter(), true);
}

LoopBuilder::~LoopBuilder() {
  if (is_finished_) return;
  builder_.loop_depth = depth_;
  builder_.sources() = outer_;
  forget_requirements();
}

Val LoopBuilder::placeholder(int64_t slot, const TensorType& type) const {
  return builder_.typed_node(kPlaceholder, {}, {{"depth", depth_}, {"slot", slot}}, {type})
      ->outputs[0];
}

Expr LoopBuilder::at_index(Expr e, Expr index) const {
  return substitute(e, [&](Expr symbol) { return symbol == index_ ? index : symbol; });
}

void LoopBuilder::forget_requirements() {
  Facts& known = builder_.facts();
  known.forget(std::min(required_before_, known.requirements().size()),
               [](const Requirement&) { return true; });
}

void LoopBuilder::start_pass() {
  forget_requirements();
  assumed_before_ = facts().assumed().size();
  builder_.sources() = outer_;
  builder_.read(counter(), true);
  in_pass_.clear();
  assume(lt(index_, count_.value_or(kEndless)));
}

void LoopBuilder::assume(Cond cond) {
  in_pass_.push_back(cond);
  facts().assume(cond);
}

void LoopBuilder::end_pass() {
  facts().retract_to(assumed_before_);
  inner_ = std::exchange(builder_.sources(), outer_);
}

void LoopBuilder::inside(const std::function<void()>& visit) {
  const Assuming in_a_pass(facts(), in_pass_);
  const Setting<OpenBuilder::Sources> known(builder_.sources(), inner_);
  visit();
}

bool LoopBuilder::varies(Expr e) const {
  return std::ranges::any_of(e.symbols(), [&](Expr symbol) {
    if (!is_anonymous(symbol)) return false;
    const auto before = outer_.find(symbol), after = inner_.find(symbol);
    return before == outer_.end() || (after != inner_.end() && !before->second.is(after->second));
  });
}

Node* LoopBuilder::finish(std::vector<Carry> carried, Cond more, const Vals& stacked) {
  const bool is_entered = !count_ || prove(ge(*count_, 1));
  const std::vector<Cond> given = facts().assumed() + in_pass_;
  std::vector<Requirement> lasting, each_pass;
  for (Requirement needed : part(facts().requirements(), static_cast<int64_t>(required_before_))) {
    if (needed.is_given) continue;
    // What the check stands under need not be computed for it.
    std::vector<Cond> when =
        needed.when.kind() == Kind::And ? needed.when.args() : std::vector{needed.when};
    std::erase_if(when,
                  [&](Cond cond) { return all_of(given + std::vector{cond}) == all_of(given); });
    needed.when = all_of(when);
    (is_entered && !varies(needed.whole()) ? lasting : each_pass).push_back(needed);
  }
  Val again, zero;
  inside([&] {
    if (!prove(more)) again = scalar(more, DType::Bool);
    const auto where = builder_.where();
    zero = builder_.checked(each_pass);
    builder_.locate(where);
    if (!zero) return;
    const Val sum = placeholder(kChecksSlot, zero->type);
    carried.push_back({scalar(0, DType::Int64), sum, sum + zero});
  });
  forget_requirements();
  builder_.loop_depth = depth_;
  is_finished_ = true;
  for (const Requirement& needed : lasting) {
    const Assuming there(facts(), {needed.when});
    facts().require(needed.cond, needed.where);
  }

  const Vals inputs = Vals{count_ ? scalar(*count_, DType::Int64) : Val(), again, counter()} +
                      mapped(carried, &Carry::first) + mapped(carried, &Carry::current) +
                      mapped(carried, &Carry::next) + stacked;
  const auto extra = static_cast<int64_t>(static_cast<bool>(zero));
  Node* loop = builder_.typed_node(
      kLoop, inputs, {{"depth", depth_}, {"carried", std::ssize(carried)}, {"hidden", extra}},
      {{DType::Bool, {}}});
  builder_.loops[loop] = {in_pass_, is_entered};
  if (zero)
    checks_ = builder_
                  .typed_node(kLoopResult, {loop->outputs[0]},
                              {{"position", std::ssize(carried) - 1}}, {zero->type})
                  ->outputs[0];
  return loop;
}

Val LoopBuilder::result(Node* loop, size_t position, const TensorType& type) {
  const int64_t hidden = loop->attribute<int64_t>("hidden", 0);
  auto place = static_cast<int64_t>(position);
  if (place >= loop->attribute<int64_t>("carried", 0) - hidden) place += hidden;
  return Builder::current()
      .typed_node(kLoopResult, {loop->outputs[0]}, {{"position", place}}, {type})
      ->outputs[0];
}

void keep_checks(Val zero) {
  if (!zero) return;
  OpenBuilder& builder = OpenBuilder::current();
  const Dim failures = builder.read(zero, true);
  builder.facts().assign(failures, 0);
  builder.facts().require(eq(failures, 0), *builder.where());
}

LoopParts::LoopParts(const Node& loop)
    : depth(loop.attribute<int64_t>("depth", 0)),
      count(loop.inputs[0]),
      more(loop.inputs[1]),
      counter(loop.inputs[2]) {
  const auto n = loop.attribute<int64_t>("carried", 0);
  const auto column = [&](int64_t i) {
    return part(loop.inputs, kFixedInputs + i * n, kFixedInputs + (i + 1) * n);
  };
  first = column(0);
  current = column(1);
  next = column(2);
  stacked = part(loop.inputs, kFixedInputs + 3 * n);
}

Vals repeat(Dim count, const Vals& carried,
            const std::function<Vals(Val index, const Vals& carried)>& body) {
  if (prove(le(count, 0))) return carried;
  const auto slots = iota(0, std::ssize(carried));
  LoopBuilder loop(count);
  const Vals current =
      mapped(slots, [&](int64_t i) { return loop.placeholder(i, carried[i]->type); });
  const Assuming restored_on_failure(facts(), {});
  loop.start_pass();
  facts().assign(loop.index(), 0);
  const Vals next = body(loop.counter(), current);
  const Cond more = next.size() > carried.size() ? number_in(next.back()) : Expr::boolean(true);
  loop.end_pass();
  Node* node = loop.finish(
      mapped(slots, [&](int64_t i) { return Carry{carried[i], current[i], next.at(i)}; }), more);
  keep_checks(loop.checks());
  return mapped(slots, [&](int64_t i) { return LoopBuilder::result(node, i, carried[i]->type); });
}

}  // namespace onnxport
