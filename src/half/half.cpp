#include "half/half.h"

#include <deque>

#include "half/bench.h"
#include "half/draft.h"
#include "half/kinds.h"
#include "half/plan.h"
#include "onnx/writable.h"

namespace onnxport::half {
namespace {

/// As a share of an output's largest magnitude. It is twenty of float16's roundings, and what
/// verification allows any float16 result.
constexpr double kTolerance = 1e-2;
/// A search ends just inside its limit, so it aims lower, for the sake of other inputs.
constexpr double kSearchGoal = kTolerance / 2;
/// Enough to find two nodes among a thousand.
constexpr int kMostAttempts = 40;

using Nodes = std::vector<const Node*>;

std::unique_ptr<Model> numbered_copy(const Model& model) {
  const std::unique_ptr<Model> first = copy_of(model);
  make_writable(*first);
  return copy_of(*first);
}

class Halver {
 public:
  Halver(const Model& model, const Request& request, Runtime& runtime, const Staging& staging,
         const Interrupt& interrupt)
      : model_(numbered_copy(model)),
        request_(request),
        bench_(*model_, request, runtime, staging, interrupt) {}

  Halved run() {
    safe_ = keep_unsafe(*model_, bench_.peaks(), drifts(*model_, bench_.samples(), request_.ranges),
                        weights_);
    fit_limits();
    Plan plan = placed(safe_);
    std::vector<Miss> misses;
    if (request_.verify) {
      misses = bench_.simulate(*built(plan), kTolerance);
      if (misses[0].error > kTolerance) plan = repaired(plan, misses);
      misses = misses + on_real_runtime(plan);
    }
    Halved done{built(plan)};
    done.report = describe(*model_, plan, *done.model);
    done.report.samples = bench_.samples().size();
    done.report.made_up = std::ranges::none_of(bench_.samples(), &Sample::is_real);
    done.report.tolerance = kTolerance;
    if (!request_.verify) return done;
    done.trials =
        mapped(bench_.samples(), [](const Sample& s) { return Trial{s.purpose, s.sizes}; });
    for (const Miss& miss : misses) {
      double& error = done.trials[miss.sample].error;
      error = std::max(error, miss.error);
      done.report.error = std::max(done.report.error.value_or(0), error);
    }
    return done;
  }

 private:
  Plan placed(const Plan& plan) const { return with_few_casts(*model_, plan, request_.half_ports); }
  std::unique_ptr<Model> built(const Plan& plan) {
    return apply(*model_, plan, weights_, request_.half_ports);
  }

  std::optional<std::string> objection(const Node& node) const {
    if (request_.limits.lacking_type(node) == DType::Float16) return "it has no float16";
    return request_.limits.objection(node);
  }

  /// Keeps what the target would not take: in float16, or else with its weights behind a cast.
  void fit_limits() {
    std::vector<bool> was_unfit(model_->node_count());
    for_each_node(model_->graph, [&](Node& node) { was_unfit[node.id] = !!objection(node); });
    // Whatever is chosen later lies between these two.
    Plan all_kept = safe_;
    for (Choice& choice : all_kept) choice.kept = Reason::Target;
    const auto each_unfit = [&](const Plan& plan, const std::function<void(Choice&)>& mend) {
      const std::unique_ptr<Model> draft = built(plan);
      for_each_node(draft->graph, [&](const Node& node) {
        if (node.id < was_unfit.size() && !was_unfit[node.id] && objection(node))
          mend(safe_[node.id]);
      });
    };
    each_unfit(all_kept, [](Choice& choice) { choice.exact_weights = true; });
    each_unfit(safe_, [](Choice& choice) {
      if (choice.kept == Reason::None) choice.kept = Reason::Target;
    });
    const std::unique_ptr<Model> draft = built(placed(safe_));
    for_each_node(draft->graph, [&](const Node& node) {
      const bool is_new = node.id >= was_unfit.size() || !was_unfit[node.id];
      if (const auto why = is_new ? objection(node) : std::nullopt)
        throw Error("unsupported-precision", "the target cannot take this model in half precision")
            .note(node.label() + ": " + *why)
            .at(*node.where);
    });
  }

  /// The nodes that round a result or a weight, in order.
  Nodes suspects(const Plan& plan, bool with_weights) const {
    Nodes nodes;
    walk(model_->graph, [&](const Node& node) {
      if (!is_planned(node)) return;
      const Choice& choice = plan[node.id];
      if (choice.kept == Reason::None ||
          (with_weights && !choice.exact_weights && std::ranges::any_of(node.inputs, is_weight)))
        nodes.push_back(&node);
    });
    return nodes;
  }

  Plan keeping(const Nodes& nodes, bool with_weights) const {
    Plan plan = safe_;
    for (const Node* node : nodes) {
      Choice& choice = plan[node->id];
      if (choice.kept == Reason::None) choice.kept = Reason::Accuracy;
      choice.exact_weights |= with_weights;
    }
    return plan;
  }

  /// Starts with every node in float32, and gives ever smaller blocks of them back to float16.
  /// `misses` become those of the plan that it returns.
  Plan repaired(const Plan& first, std::vector<Miss>& misses) {
    const Miss first_miss = misses[0];
    bool with_weights = false;
    Plan kept = keeping(suspects(first, false), false);
    misses = bench_.simulate(*built(placed(kept)), kSearchGoal);
    if (misses[0].error > kSearchGoal) {
      with_weights = true;
      kept = keeping(suspects(first, true), true);
      misses = bench_.simulate(*built(placed(kept)), kSearchGoal);
      if (misses[0].error > kSearchGoal) throw refusal(misses[0]);
    }
    std::deque<Nodes> blocks;
    const auto split = [&](const Nodes& block) {
      if (block.size() < 2) return;
      blocks.push_back(part(block, std::ssize(block) / 2));
      blocks.push_back(part(block, 0, std::ssize(block) / 2));
    };
    split(suspects(first, with_weights));
    for (int attempt = 0; attempt < kMostAttempts && !blocks.empty(); ++attempt) {
      Plan fewer = kept;
      for (const Node* node : blocks.front()) fewer[node->id] = safe_[node->id];
      if (auto found = bench_.simulate(*built(placed(fewer)), kSearchGoal);
          found[0].error <= kSearchGoal) {
        kept = std::move(fewer);
        misses = std::move(found);
      } else {
        split(blocks.front());
      }
      blocks.pop_front();
    }
    const Plan plan = placed(kept);
    const HalfReport hoped = describe(*model_, first, *built(first));
    const HalfReport left = describe(*model_, plan, *built(plan));
    const auto holds = [](size_t now, size_t before) { return before > 0 && 2 * now >= before; };
    if (hoped.half_products + hoped.half_weights > 0 &&
        !holds(left.half_products, hoped.half_products) &&
        !holds(left.half_weights, hoped.half_weights))
      throw refusal(first_miss)
          .note(fmt::format("within it, only {} of {} products could be float16",
                            left.half_products, left.products));
    return plan;
  }

  static Error refusal(const Miss& miss) {
    return Error("inaccurate", "half precision cannot meet the tolerance of {:.0e}", kTolerance)
        .note(miss.text)
        .help(
            "nothing was written; stay with fp32, end the model before a step that selects or "
            "magnifies, or turn verification off to go by the ranges alone");
  }

  /// A runtime fuses nodes and has kernels of its own, so the file also runs as it is.
  std::vector<Miss> on_real_runtime(const Plan& plan) {
    Runtime& runtime = request_.runs_file;
    std::vector<Miss> misses = bench_.run(*built(plan), runtime, kTolerance);
    if (misses[0].error > kTolerance)
      throw refusal(misses[0]).note(
          fmt::format("that is on {}; with rounding after each node it is met", runtime.name()));
    return misses;
  }

  std::unique_ptr<Model> model_;
  const Request& request_;
  Bench bench_;
  Weights weights_;
  Plan safe_;
};

}  // namespace

Halved halve(const Model& model, const Request& request, Runtime& runtime, const Staging& staging,
             const Interrupt& interrupt) {
  return Halver(model, request, runtime, staging, interrupt).run();
}

}  // namespace onnxport::half
