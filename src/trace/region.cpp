#include "trace/region.h"

#include <unordered_set>
#include <utility>

#include "aten/complex.h"
#include "ops/ops.h"
#include "support/setting.h"
#include "trace/choice.h"

namespace onnxport {
namespace {

constexpr size_t kMostRuns = 64;
constexpr int64_t kMostReadings = 4;

void record_again(Facts& facts, const Requirement& requirement) {
  const Assuming there(facts, {requirement.when});
  if (requirement.is_given)
    facts.know(requirement.cond);
  else
    facts.require(requirement.cond, requirement.where);
}

}  // namespace

Region::Region(Recorder& recorder)
    : recorder_(recorder),
      facts_(recorder.facts()),
      assumed_before_(facts_.assumed().size()),
      required_before_(facts_.requirements().size()),
      lost_before_(recorder.memory().lost().size()),
      entry_(facts_.point()),
      older_(recorder.sources()) {
  recorder_.regions_.push_back(this);
  recorder_.memory_.open_journal();
}

Region::~Region() {
  if (open_) leave();
}

void Region::leave() {
  open_ = false;
  std::erase(recorder_.regions_, this);
  recorder_.memory_.close_journal();
  facts_.retract_to(std::min(assumed_before_, facts_.assumed().size()));
}

bool Region::move_to_open_leaf(Fork& fork, std::vector<Cond> conds) {
  if (fork.branch)
    return move_to_open_leaf(*fork.if_true, conds + std::vector{fork.branch->cond}) ||
           move_to_open_leaf(*fork.if_false, conds + std::vector{!fork.branch->cond});
  if (fork.state != Fork::State::Open) return false;
  const Cond last = conds.back();
  conds.pop_back();
  const Assuming on_the_way(facts_, conds);
  Solution sizes = facts_.find(last, entry_);
  if (sizes.status != Solution::Status::Found) {
    fork.state = Fork::State::Failed;  // a requirement met since the fork rules this side out
    return false;
  }
  // A reading with no value would take the real one, which may lead another way.
  for (const Expr symbol : all_of(conds + std::vector{last}).symbols())
    sizes.point.assign(symbol, sizes.point.value(symbol));
  recorder_.move_to(std::move(sizes.point));
  return true;
}

/// A run that knew what earlier ones required would build other nodes for the code that they share.
void Region::set_requirements_aside() {
  aside_ = part(facts_.requirements(), static_cast<int64_t>(required_before_));
  facts_.forget(required_before_, [](const Requirement&) { return true; });
}

void Region::take_requirements_back() {
  for (const Requirement& earlier : std::exchange(aside_, {})) {
    const auto is_same = [&](const Requirement& known) {
      return known.when == earlier.when && known.cond == earlier.cond;
    };
    if (std::ranges::none_of(facts_.requirements(), is_same)) record_again(facts_, earlier);
  }
}

bool Region::start_run() {
  if (started_ > 0 && !move_to_open_leaf(root_, {})) {
    if (!runs_.empty()) {
      facts_.move_to(runs_[0].point);
      recorder_.epoch_ = runs_[0].epoch;
      join_sources();
    }
    return false;
  }
  if (++started_ > kMostRuns) {
    Error error("too-many-paths", "there are more than {} ways through the model from here",
                kMostRuns);
    if (!is_anonymous(root_.branch->cond))
      error.note(fmt::format("the first condition is `{}`", root_.branch->cond.str()));
    throw error.at(root_.branch->where).help(recorder_.advice_for(root_.branch->cond));
  }
  set_requirements_aside();
  recorder_.sources() = older_;
  cursor_ = &root_;
  return true;
}

/// A reading that some runs made is 0 after the others.
void Region::join_sources() {
  OpenBuilder::Sources joined = runs_[0].sources;
  if (root_.branch) {
    for (const Run& run : runs_) joined.insert(run.sources.begin(), run.sources.end());
    for (auto& [symbol, source] : joined)
      source = join(mapped(runs_, [&, wanted = symbol, like = source](const Run& run) {
        const auto found = run.sources.find(wanted);
        return found != run.sources.end() ? found->second : recorder_.sizes(like.dtype(), {1}, {0});
      }));
  }
  recorder_.sources() = std::move(joined);
  if (root_.branch) confine_requirements();
}

/// What comes before a fork may give each run its own reading, and what is known or required of
/// it does not hold of the 0 that it is after the others.
void Region::confine_requirements() {
  std::vector<Requirement> confined;
  const auto confine = [&](Requirement needed) {
    const std::vector<Expr> symbols = needed.whole().symbols();
    const Cond before = needed.when;
    const std::vector<Cond> given =
        before.kind() == Kind::And ? before.args() : std::vector{before};
    for (const Run& run : runs_) {
      const auto is_lacking = [&](Expr s) {
        return recorder_.sources().contains(s) && !run.sources.contains(s);
      };
      const auto rules_out = [&](Cond cond) { return contains(given, !cond); };
      if (std::ranges::any_of(symbols, is_lacking) && std::ranges::none_of(run.conds, rules_out))
        needed.when = needed.when & !all_of(run.conds);
    }
    if (needed.when != before) confined.push_back(needed);
    return needed.when != before;
  };
  std::unordered_set<Cond> replaced;
  for (const Requirement& needed :
       part(facts_.requirements(), static_cast<int64_t>(required_before_)))
    if (confine(needed)) replaced.insert(needed.whole());
  if (replaced.empty()) return;
  facts_.forget(required_before_,
                [&](const Requirement& old) { return replaced.contains(old.whole()); });
  for (const Requirement& needed : confined) record_again(facts_, needed);
}

bool Region::drop_run(size_t run) {
  if (std::ranges::none_of(runs_[run].conds, is_anonymous)) return false;
  const std::string note =
      fmt::format("the file fails on inputs for which {} makes the model return other outputs",
                  root_.branch->where.brief());
  if (!contains(recorder_.capture_.notes, note)) recorder_.capture_.notes.push_back(note);
  runs_[run].leaf->state = Fork::State::Failed;
  const Run& kept = *std::ranges::find_if(
      runs_, [](const Run& other) { return other.leaf->state == Fork::State::Finished; });
  facts_.move_to(kept.point);
  recorder_.epoch_ = kept.epoch;
  join_sources();
  return true;
}

void Region::record_outcomes(const Fork& fork) {
  if (!fork.branch) return;
  const auto& [cond, where, reached_when] = *fork.branch;
  if (fork.if_true->all_failed() || fork.if_false->all_failed()) {
    const bool holds = fork.if_false->all_failed();
    facts_.require(holds ? cond : !cond, where);
    record_outcomes(holds ? *fork.if_true : *fork.if_false);
    return;
  }
  std::vector<Branch>& known = recorder_.capture_.branches;
  if (std::ranges::none_of(known, [&](const Branch& other) {
        return (other.cond == cond || other.cond == !cond) &&
               other.reached_when == fork.branch->reached_when;
      }))
    known.push_back(*fork.branch);
  for (const bool side : {true, false}) {
    const Assuming inside(facts_, {side ? cond : !cond});
    record_outcomes(side ? *fork.if_true : *fork.if_false);
  }
}

void Region::descend() {
  const Cond cond = cursor_->branch->cond;
  const bool holds = facts_.point().satisfies(cond);
  facts_.assume(holds ? cond : !cond);
  // This run may have made other readings, but the joins tell it from the others by these.
  recorder_.sources().insert(cursor_->tested_readings.begin(), cursor_->tested_readings.end());
  cursor_ = (holds ? cursor_->if_true : cursor_->if_false).get();
}

bool Region::retrace(Cond taken) {
  while (!facts_.prove(taken)) {
    if (!cursor_->branch) return false;
    descend();
  }
  return true;
}

void Region::fork(Cond taken) {
  cursor_->branch = {taken, *recorder_.where(), facts_.assumed()};
  // Whichever side runs first, the joins are the same nodes.
  cursor_->is_test_negated = precedes(!taken, taken);
  cursor_->test = scalar(cursor_->tested(), DType::Bool);
  for (const Expr symbol : taken.symbols())
    if (const auto found = recorder_.sources().find(symbol); found != recorder_.sources().end())
      cursor_->tested_readings.insert(*found);
  cursor_->id = recorder_.new_number();
  forks_on_values_ |= is_anonymous(taken);
  cursor_->if_true = std::make_unique<Fork>();
  cursor_->if_false = std::make_unique<Fork>();
  descend();
}

void Region::refuse_unless_raising(Error error) {
  if (!refusal_) refusal_ = std::move(error);
}

Contents Region::end_run(Fork::State state) {
  cursor_->state = state;
  facts_.retract_to(assumed_before_);
  take_requirements_back();
  return recorder_.memory_.roll_back();
}

void Region::finish_run() {
  if (refusal_) {
    // The exception that the text is for may still come, further out.
    const size_t depth = recorder_.regions_.size();
    if (depth == 1 || root_.branch) throw Error(*refusal_);
    recorder_.regions_[depth - 2]->refuse_unless_raising(*refusal_);
  }
  while (cursor_->branch) descend();
  cursor_->run = runs_.size();
  std::vector<Cond> conds = part(facts_.assumed(), static_cast<int64_t>(assumed_before_));
  runs_.push_back({std::move(conds), end_run(Fork::State::Finished), facts_.point(),
                   recorder_.epoch_, recorder_.sources(), cursor_,
                   recorder_.memory_.recover(lost_before_)});
}

void Region::fail_run() {
  refusal_.reset();
  while (cursor_->branch) descend();
  end_run(Fork::State::Failed);
  recorder_.memory_.recover(lost_before_);
}

void Region::abandon() {
  const Contents written = recorder_.memory_.roll_back();
  leave();
  take_requirements_back();
  for (const auto& [storage, contents] : written) recorder_.memory_.store(storage, contents);
  if (recorder_.regions_.empty()) return;
  if (refusal_) recorder_.refuse_unless_raising(*refusal_);
  if (!root_.branch) return;
  recorder_.regions_.back()->refuse_unless_raising(
      Error("caught-exception", "the model catches an exception that depends on {}",
            subject_of(root_.branch->cond))
          .at(root_.branch->where)
          .help(recorder_.advice_for(root_.branch->cond)));
}

void Region::in_run(size_t run, const std::function<void()>& visit) {
  const Assuming inside(facts_, runs_[run].conds);
  const Setting<OpenBuilder::Sources> known(recorder_.sources(), runs_[run].sources);
  const Setting<size_t> then(recorder_.epoch_, runs_[run].epoch);
  const Setting<bool> merging(recorder_.is_merging, true);
  const Point here = facts_.point();
  facts_.move_to(runs_[run].point);
  for (const auto& [storage, contents] : runs_[run].written)
    recorder_.memory_.store(storage, contents);
  recorder_.memory_.lose(runs_[run].lost);
  visit();
  recorder_.memory_.recover(lost_before_);
  recorder_.memory_.roll_back();
  facts_.move_to(here);
}

bool Region::is_older(Expr e) const {
  return std::ranges::all_of(e.symbols(),
                             [&](Expr s) { return !is_anonymous(s) || older_.contains(s); });
}

template <typename T, typename Choose>
T Region::join_tree(const Fork& fork, const std::vector<T>& by_run, Choose choose) const {
  if (!fork.branch) return by_run[fork.run];
  if (fork.if_false->all_failed()) return join_tree(*fork.if_true, by_run, choose);
  if (fork.if_true->all_failed()) return join_tree(*fork.if_false, by_run, choose);
  const auto side = [&](const Fork& below, Cond cond) {
    const Assuming inside(facts_, {cond});
    return join_tree(below, by_run, choose);
  };
  const T if_true = side(*fork.if_true, fork.branch->cond);
  const T if_false = side(*fork.if_false, !fork.branch->cond);
  return fork.is_test_negated ? choose(fork, if_false, if_true) : choose(fork, if_true, if_false);
}

Val Region::join(const Vals& by_run) {
  const Val some = *std::ranges::find_if(by_run, &Val::get);
  if (is_complex(some.dtype()) && !std::ranges::all_of(by_run, [&](Val z) { return z.is(some); })) {
    const auto parts = mapped(by_run, [](Val z) { return z ? Complex::of(z) : Complex(); });
    return Complex{join(mapped(parts, &Complex::re)), join(mapped(parts, &Complex::im))}.joined();
  }
  return join_tree(root_, by_run, [&](const Fork& fork, Val a, Val b) {
    if (!a && !b) return a;
    recorder_.locate(std::make_shared<Location>(fork.branch->where));
    const auto blank = [&](Val like) {
      const Setting<OpenBuilder::Sources> known(recorder_.sources(), older_);
      return full(neutral(like.shape()), 0, like.dtype());
    };
    const Val chosen = choose(fork.test, a ? a : blank(b), b ? b : blank(a));
    if (is_choice(chosen->producer))
      recorder_.choice_groups_.try_emplace(chosen->producer, fork.id);
    return chosen;
  });
}

Expr Region::join(const std::vector<std::optional<Expr>>& by_run, Role role) {
  using Item = std::optional<Expr>;
  const auto chosen = [](const Fork& fork, Item a, Item b) {
    return a && b ? choose(fork.tested(), *a, *b) : a ? a : b;
  };
  const Expr joined = join_tree(root_, by_run, chosen).value_or(0);
  // Each branch in a row would make it longer, until nothing could be proved of it.
  const bool is_long = std::ranges::count_if(joined.symbols(), is_anonymous) > kMostReadings;
  if (!is_long || joined.sort() != Sort::Int) return joined;
  return recorder_.named(joined, role != Role::Number);
}

void Region::close() {
  Contents joined;
  for (const Run& writer : runs_) {
    for (const auto& entry : writer.written) {
      const auto is_same = [&](const auto& other) { return other.first == entry.first; };
      if (std::ranges::any_of(joined, is_same)) continue;
      const Vals by_run = mapped(runs_, [&](const Run& run) {
        const auto found = std::ranges::find_if(run.written, is_same);
        return found == run.written.end() ? entry.first->contents : found->second;
      });
      joined.emplace_back(entry.first, join(by_run));
    }
  }
  for (const Run& run : runs_) recorder_.memory_.lose(run.lost);
  if (!runs_.empty()) record_outcomes(root_);
  leave();
  for (const auto& [storage, contents] : joined) recorder_.memory_.store(storage, contents);
}

}  // namespace onnxport
