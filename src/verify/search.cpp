#include "verify/search.h"

#include <set>

#include "verify/noise.h"
#include "verify/stepping.h"
#include "verify/suspects.h"
#include "verify/wording.h"

namespace onnxport {
namespace {

/// Each costs a run of the reference.
constexpr size_t kMostExamined = 6;
/// A rise by less than this factor is gradual.
constexpr double kJump = 10;
/// A node is at fault if at least this share of its error stays on the reference's inputs, and
/// rounding noise on those moves it less than that share of what stays.
constexpr double kShareThatStays = 1.0 / 3, kShareOfNoise = 1.0 / 8;

double growth(const Suspect& suspect) {
  return suspect.error / std::max(suspect.error_before, 1e-9);
}

Tensor cast_to(DType dtype, const Tensor& tensor) {
  if (tensor.dtype() == dtype) return tensor;
  return is_float(tensor.dtype()) ? Tensor::of(dtype, tensor.shape(), tensor.numbers())
                                  : Tensor::of(dtype, tensor.shape(), tensor.integers());
}

/// What a suspect gives on the reference's own inputs.
struct Alone {
  Tensor got, expected;
  bool is_wrong;
};

class Search {
 public:
  Search(const Model& model, const Dispute& dispute, const Interrupt& interrupt)
      : model_(model), dispute_(dispute), runner_{dispute.trusted, true, interrupt} {
    SteppedFile stepped(model, runner_);
    try {
      record(stepped, dispute.feed, file_);
    } catch (const Error&) {
      if (!stepped.stop()) throw;
    }
    if (dispute.reference != nullptr) record(*dispute.reference, dispute.feed, reference_);
    level_ = rounding_level(file_, reference_);
    pairs_ = pair_up(file_, reference_, level_, interrupt);
    errors_ = errors();
    if (const auto& stop = stepped.stop()) {
      if (dispute.output)
        throw Error("cannot-verify", "{} runs only in the whole graph", stop->node->label());
      cannot_run_ = true;
      end_at(*stop->node->outputs.at(0), stop->reads);
    } else if (dispute.output) {
      const Value& output = *model.graph.outputs.at(*dispute.output);
      if (is_tensor(output) && output.producer != nullptr && dispute.expected.size() == 1) {
        end_in(stepped.sightings_of(output).at(0), dispute.expected[0]);
      } else if (output.producer != nullptr) {
        end_at(output, stepped.sightings_of(output));
      } else {
        throw Error("cannot-verify", "no node computes that output");
      }
    }
  }

  Divergence result() { return {.errors = errors_, .culprit = wrong_ ? culprit() : std::nullopt}; }

 private:
  std::vector<NodeError> errors() const {
    std::vector<NodeError> found;
    for (size_t i = 0; i < file_.size(); ++i)
      if (pairs_[i] && file_[i].node() != nullptr)
        found.push_back({file_[i].node()->id, file_[i].value->name, pairs_[i]->error});
    return found;
  }

  /// The search starts from an output, whose counterpart is known whatever it holds.
  void end_in(size_t output, const Tensor& expected) {
    Sighting wanted{{}, Sketch(expected)};
    const auto same = std::ranges::find_if(reference_, [&](const Sighting& seen) {
      return seen.sketch.distance(wanted.sketch, level_) <= level_;
    });
    if (same != reference_.end()) wanted.where = same->where;
    const bool is_same_type = expected.dtype() == file_[output].sketch.dtype();
    pairs_[output] = {reference_.size(),
                      is_same_type ? file_[output].sketch.distance(wanted.sketch) : HUGE_VAL};
    reference_.push_back(std::move(wanted));
    wrong_ = output;
  }

  /// Or from a node that gave no tensor.
  void end_at(const Value& result, std::vector<size_t> reads) {
    const Sketch nothing(zeros(DType::Float32, {0}));
    wrong_ = file_.size();
    has_no_tensor_ = true;
    file_.push_back({{&result, result.producer->where, std::move(reads)}, nothing});
    pairs_.emplace_back(Pair{reference_.size(), HUGE_VAL});
    reference_.push_back({{}, nothing});
  }

  std::optional<Culprit> culprit() {
    // Without the reference's inner results, only a node that fails can be told from the others.
    if (dispute_.reference == nullptr) {
      if (!cannot_run_)
        throw Error("cannot-verify", "{} cannot be watched", dispute_.reference_name);
      return at_fault({*wrong_, *wrong_}, std::nullopt);
    }
    std::vector<Suspect> suspects = find_suspects(file_, reference_, pairs_, *wrong_, level_);
    if (suspects.empty()) return std::nullopt;
    const Suspect steepest = std::ranges::max(suspects, {}, growth);
    std::erase_if(suspects, [&](const Suspect& suspect) {
      return growth(suspect) < std::min(kJump, growth(steepest));
    });
    // A slight difference must not hide a large one that comes after it.
    std::ranges::stable_partition(suspects,
                                  [&](const Suspect& each) { return each.error > kJump * level_; });
    std::set<size_t> examined;
    for (const Suspect& suspect :
         suspects + find_faded_suspects(file_, reference_, pairs_, *wrong_, level_)) {
      if (!examined.insert(suspect.shown_by).second) continue;
      if (examined.size() > kMostExamined)
        throw Error("too-large", "rounding grows in more than {} places", kMostExamined);
      const std::optional<Alone> alone = run_alone(suspect);
      if (!alone || alone->is_wrong) return at_fault(suspect, alone);
    }
    const Node& node = *file_[steepest.shown_by].node();
    return Culprit{
        node.id,
        Culprit::Cause::Rounding,
        place_of(steepest.shown_by),
        {fmt::format("the difference grows most in {}, from {:.2g} to {:.2g}", node.label(),
                     steepest.error_before, steepest.error),
         fmt::format("on {}'s own inputs that node is right, so this is rounding that grew",
                     dispute_.reference_name)}};
  }

  Culprit at_fault(const Suspect& suspect, const std::optional<Alone>& alone) const {
    const Node &node = *file_[suspect.cause].node(), &shows = *file_[suspect.shown_by].node();
    const std::string_view other = dispute_.reference_name;
    const bool fails = cannot_run_ && suspect.cause == *wrong_;
    Culprit found{node.id, Culprit::Cause::Fault, place_of(suspect.cause)};
    const auto note = [&](std::string text) { found.notes.push_back(std::move(text)); };
    note(fmt::format("the first node that {} is {}", fails ? "cannot run" : "differs",
                     node.label()));
    if (suspect.stray_weight != nullptr)
      note(fmt::format("{} has no weight like its `{}`", other, suspect.stray_weight->name));
    if (suspect.choices > 1)
      note(
          fmt::format("it is the likeliest of {} nodes up to {}: {} has no results to hold the "
                      "others against",
                      suspect.choices, shows.label(), other));
    if (cannot_run_ && !fails)
      note(fmt::format("the run ends at {}", file_[*wrong_].node()->label()));
    if (!alone) return found;
    const std::string subject = &node == &shows ? "it" : shows.label();
    const double error = error_of(alone->got, alone->expected);
    if (!same_type(alone->got, alone->expected)) {
      note(fmt::format("{} gives {}, {} {}", subject, type_text(alone->got), other,
                       type_text(alone->expected)));
    } else if (compare_any(alone->got, alone->expected).wrong > 0) {
      note(fmt::format("on {}'s own inputs {} has an error of {:.2g}, so this is no rounding",
                       other, subject, error));
    } else {
      note(fmt::format(
          "on {}'s own inputs {} has an error of only {:.2g}, which later nodes magnify", other,
          subject, error));
    }
    return found;
  }

  /// A model knows more of its own lines than a file does.
  Location place_of(size_t i) const {
    const Location& own = *file_[i].node()->where;
    const auto theirs = pairs_[i] ? reference_[pairs_[i]->other].where : nullptr;
    if (own.line > 0 || theirs == nullptr) return own;
    return own.module.empty() || own.module == theirs->module ? *theirs : own;
  }

  /// Runs the suspect, and the nodes before it that have no counterparts. Unset if that fails.
  std::optional<Alone> run_alone(const Suspect& suspect) {
    const size_t last = suspect.shown_by;
    if (has_no_tensor_ && last == *wrong_) return std::nullopt;
    try {
      Known known = known_inputs(model_.graph, dispute_.feed);
      const std::set<size_t> given = inputs_of(last, known);
      const std::map<size_t, Tensor> theirs = fetch(given, last);
      for (const size_t i : given)
        known.insert_or_assign(file_[i].value, cast_to(file_[i].sketch.dtype(), theirs.at(i)));
      const auto run = [&] { return runner_.compute(model_, {file_[last].value}, known)[0]; };
      const Tensor got = run();
      const Sketch sketch(got);
      const double stays = sketch.distance(Sketch(theirs.at(last)));
      Alone alone{got, theirs.at(last), true};
      if (got.shape() != alone.expected.shape()) return alone;
      if (last == *wrong_ && got.dtype() != alone.expected.dtype()) return alone;
      alone.expected = cast_to(got.dtype(), alone.expected);
      Random random;
      for (auto& [value, tensor] : known)
        if (Sketch(tensor).is_distinctive()) tensor = shaken(tensor, random);
      alone.is_wrong = stays >= kShareThatStays * std::min(suspect.error, 1.0) &&
                       sketch.distance(Sketch(run())) < kShareOfNoise * stays;
      return alone;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  /// The nearest sightings before `last` that have counterparts. Sizes go straight into `known`.
  std::set<size_t> inputs_of(size_t last, Known& known) const {
    std::set<size_t> given, open{last};
    while (!open.empty()) {
      for (const size_t read : file_[open.extract(*open.rbegin()).value()].reads) {
        const Sighting& seen = file_[read];
        if (seen.is_weight || known.contains(seen.value)) continue;
        if (pairs_[read]) {
          given.insert(read);
        } else if (seen.numbers && (seen.node() == nullptr || reads_only_sizes(seen.node()))) {
          known.emplace(seen.value, *seen.numbers);
        } else if (seen.node() != nullptr) {
          open.insert(read);
        }
      }
    }
    return given;
  }

  /// The counterparts of these sightings and of `last`, from another run of the reference.
  std::map<size_t, Tensor> fetch(std::set<size_t> sightings, size_t last) const {
    std::map<size_t, Tensor> found;
    if (last == *wrong_) {
      found.emplace(last, dispute_.expected.at(0));
    } else {
      sightings.insert(last);
    }
    std::multimap<size_t, size_t> wanted;
    for (const size_t i : sightings) wanted.emplace(pairs_[i]->other, i);
    size_t position = 0;
    if (!wanted.empty())
      dispute_.reference->watch(dispute_.feed, [&](const Tensor& tensor, const Provenance&) {
        for (; wanted.contains(position); wanted.erase(wanted.begin())) {
          if (Sketch(tensor).distance(reference_[position].sketch) > level_) return false;
          found.emplace(wanted.begin()->second, tensor.copy());
        }
        ++position;
        return !wanted.empty();
      });
    if (!wanted.empty()) throw Error("cannot-verify", "the reference does not repeat its run");
    return found;
  }

  const Model& model_;
  const Dispute& dispute_;
  Runner runner_;
  Run file_, reference_;
  double level_ = 0;
  Pairs pairs_;
  std::vector<NodeError> errors_;
  /// The sighting that the search goes back from.
  std::optional<size_t> wrong_;
  bool cannot_run_ = false, has_no_tensor_ = false;
};

}  // namespace

Divergence search_graph(const Model& model, const Dispute& dispute, const Interrupt& interrupt) {
  return Search(model, dispute, interrupt).result();
}

}  // namespace onnxport
