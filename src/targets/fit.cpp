#include "targets/fit.h"

#include "onnx/writable.h"
#include "opset/calls.h"
#include "opset/conversion.h"
#include "opset/kernels.h"
#include "passes/passes.h"
#include "targets/batch_axis.h"
#include "targets/loop_survey.h"
#include "targets/steps.h"

namespace onnxport::targets {
namespace {

constexpr size_t kMostListed = 8;
/// Each round removes at least one If or Loop, and a graph with more nested ones is refused.
constexpr int kMostRounds = 1000;

constexpr int kMostLowerings = 2;
/// A runtime that needs fixed sizes is seldom good at making constants.
constexpr double kMostFoldedBytes = 256 << 20;

class Fitter {
 public:
  Fitter(Model& model, Facts& facts, const Profile& profile, const Fitting& how)
      : model_(model), facts_(facts), profile_(profile), how_(how) {}

  Fitted run() {
    const int before = model_.opsets.contains("") ? model_.opsets.at("") : 0;
    opset_ = static_cast<int>(how_.opset.value_or(within_opsets(before)));
    profile_.is_particular() ? meet_limits() : meet_opset(before);
    const ProfileLimits limits(profile_, opset_);
    const opset::Retyped retyped = opset::fit_kernels(model_, facts_, limits, profile_.name);
    done_.retyped = retyped.nodes;
    done_.notes = done_.notes + retyped.notes;
    done_.changed |= opset_ != before || retyped.nodes + retyped.products > 0;
    if (profile_.is_particular()) check_nodes(limits);
    if (profile_.guesses_batch) refuse(pin_batch_axis(model_), facts_);
    // Whoever needs another opset has a runtime that may be just as old.
    if (opset_ != before || model_.ir_version > profile_.ir_version.value_or(INT64_MAX))
      model_.ir_version = lowest_ir_version(model_);
    if (model_.ir_version > profile_.ir_version.value_or(INT64_MAX))
      throw refusal().note(
          fmt::format("it takes IR versions up to {}, and the model's types need {}",
                      *profile_.ir_version, model_.ir_version));
    return std::move(done_);
  }

 private:
  int within_opsets(int opset) const {
    return std::clamp(opset, profile_.first_opset, profile_.last_opset);
  }

  void simplify(bool folds_all = false) {
    if (!how_.simplify) return;
    opset::raise(model_);
    how_.simplify(opset_, folds_all && profile_.fixed_sizes ? kMostFoldedBytes : 0);
  }

  void meet_opset(int before) {
    if (!how_.simplify && opset_ == before) return;
    // Operators rebuilt for another opset leave more to simplify.
    for (int round = 0; round < (opset_ == before || !how_.simplify ? 1 : 2); ++round) {
      simplify();
      opset::lower(model_, facts_, opset_);
    }
  }

  void meet_limits() {
    done_.changed = true;
    if (!model_.functions.empty()) opset::inline_all_calls(model_);
    if (how_.simplify) settle_loops();
    simplify();
    if (!how_.opset && profile_.opset) prefer(within_opsets(*profile_.opset));
    const ProfileLimits limits(profile_, opset_);
    check_ports(limits);
    refuse(fit_guards(model_, profile_.guard, done_.notes), facts_);
    if (!limits.has_kernel({.op = "Identity"}, "", DType::Float64)) {
      refuse(sizes_that_need_doubles(model_, declared_ranges(), facts_), facts_);
      refuse(constants_that_need_doubles(model_), facts_);
      narrow_doubles(model_, done_.notes);
    }
    remove_dead_nodes(model_);
    Facts declared(how_.ranges, facts_.point());
    for (const auto& [name, range] : how_.ranges) declared.assign(Expr::symbol(name), range.low);
    for (int round = 0; round < kMostRounds; ++round) {
      if (!unroll_loops(model_, limits) && !remove_branches(model_, declared, limits, done_.notes))
        break;
      simplify();
    }
    if (profile_.checks_both_sides)
      protect_idle_sides(model_, how_.ranges.empty() ? facts_ : declared);
    widen_bytes(model_, limits);
    remove_dead_nodes(model_);
    lower(limits);
    compute_outputs(model_, limits);
  }

  /// An open axis of a file is 1 or more unless its range says otherwise, as in an export.
  Ranges declared_ranges() const {
    Ranges ranges = facts_.ranges();
    for (auto& [name, range] : ranges)
      if (is_anonymous(Expr::symbol(name)))
        range = how_.ranges.contains(name) ? how_.ranges.at(name) : Range();
    return ranges;
  }

  /// Nothing checks a file's ranges, so formulas learn from them only which axes are never empty.
  Facts facts_for_formulas() const {
    if (std::ranges::none_of(facts_.ranges(), [](const auto& entry) {
          return is_anonymous(Expr::symbol(entry.first));
        }))
      return facts_;
    Ranges ranges = declared_ranges();
    for (auto& [name, range] : ranges) range = {std::min<int64_t>(range.low, 1)};
    return {ranges, facts_.point()};
  }

  /// Formulas leave constants to fold and Reshapes to merge, which the target need not run.
  void lower(const ProfileLimits& limits) {
    const EarlyLimits early(profile_, opset_);
    Facts facts = facts_for_formulas();
    for (int round = 1;; ++round) {
      if (how_.simplify) {
        const opset::Lowered first = opset::lower_within(model_, facts, opset_, early);
        if (round == 1) done_.rebuilt = first.rebuilt;
        if (!first.rebuilt.empty() || early.has_deferred()) simplify(true);
      }
      const opset::Lowered last = opset::lower_within(model_, facts, opset_, limits);
      if (!how_.simplify) done_.rebuilt = last.rebuilt;
      if (last.failures.empty()) return;
      if (!how_.simplify || round == kMostLowerings) refuse(last.failures, facts);
    }
  }

  /// Simplifying does not find the types of what a Loop carries, and formulas need them.
  void settle_loops() {
    bool has_loop = false;
    for_each_node(model_.graph, [&](const Node& node) { has_loop |= node.op == "Loop"; });
    if (!has_loop) return;
    opset::raise(model_);
    Facts any_sizes({}, {});
    LoopSurvey(model_, any_sizes).visit(model_.graph);
  }

  /// Moves to the profile's own opset if that saves a node from being rebuilt.
  void prefer(int other) {
    if (other == opset_ || !model_.opsets.contains("")) return;
    const ProfileLimits here(profile_, opset_), there(profile_, other);
    const auto is_native = [&](Node& node, const ProfileLimits& limits, int opset) {
      opset::Context context{model_, facts_, model_.opsets.at(""), &limits};
      return opset::is_native(context, node, opset);
    };
    bool saves = false;
    for_each_node(model_.graph, [&](Node& node) {
      saves = saves || (!is_native(node, here, opset_) && is_native(node, there, other));
    });
    if (saves) opset_ = other;
  }

  Error refusal() const {
    return Error("unfit-for-target", "the model does not fit {}", profile_.name);
  }

  void check_ports(const ProfileLimits& limits) const {
    const Objections found = limits.to_ports(model_.graph);
    if (found.empty()) return;
    Error error = refusal();
    for (const Objection& each : found) error.note(each.reason);
    throw error.help("give the inputs fixed shapes, and the inputs and outputs types that it has");
  }

  void check_nodes(const ProfileLimits& limits) {
    std::vector<opset::Failure> failures;
    std::set<std::string> foreign;
    for_each_node(model_.graph, [&](Node& node) {
      if (!node.domain.empty() && !(profile_.only && profile_.has(node.op)))
        foreign.insert(node.op);
      for (const Objection& each : limits.to_node(node))
        if (!each.is_tolerated) failures.push_back({&node, each.reason});
    });
    refuse(failures, facts_);
    if (!foreign.empty())
      done_.notes.push_back(
          "the profile does not know these operators, so the target needs "
          "plugins for them: " +
          join({foreign.begin(), foreign.end()}));
  }

  void refuse(const std::vector<opset::Failure>& failures, Facts& facts) {
    if (failures.empty()) return;
    Error error("unfit-for-target", "{} no exact form for {}",
                failures.size() == 1 ? "1 node has" : fmt::format("{} nodes have", failures.size()),
                profile_.name);
    Notes lines;
    for (const auto& [node, reason] : failures) {
      const std::string place =
          node->where->line > 0 ? node->op + " at " + node->where->brief() : node->label();
      if (lines.size() <= kMostListed && !contains(lines, place + ": " + reason))
        lines.push_back(place + ": " + reason);
    }
    if (lines.size() > kMostListed) lines.back() = "and more";
    for (const std::string& line : lines) error.note(line);
    error.at(*failures[0].node->where).help(advice(model_, facts, profile_, opset_, failures));
    throw Misfit(error, failures);
  }

  Model& model_;
  Facts& facts_;
  const Profile& profile_;
  const Fitting& how_;
  int opset_ = 0;
  Fitted done_;
};

}  // namespace

void check_opset(const Profile& profile, std::optional<int64_t> opset) {
  if (!opset) return;
  opset::check_version(*opset);
  if (*opset < profile.first_opset || *opset > profile.last_opset)
    throw Error("unsupported-opset", "{} does not take opset {}", profile.name, *opset)
        .help(fmt::format("ask for an opset from {} to {}, or for none", profile.first_opset,
                          profile.last_opset))
        .usage();
}

Fitted fit(Model& model, Facts& facts, const Profile& profile, const Fitting& how) {
  return Fitter(model, facts, profile, how).run();
}

}  // namespace onnxport::targets
