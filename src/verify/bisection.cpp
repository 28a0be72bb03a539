#include "verify/bisection.h"

#include <cmath>
#include <unordered_set>

#include "verify/part.h"
#include "verify/wording.h"

namespace onnxport {
namespace {

constexpr size_t kMostProbes = 64;
/// The first search passes over errors below this share of the output's, lest a slight one hide a
/// fault. The last goes down to this share of the tolerance, for approximations that add up.
constexpr double kShareOfOutput = 0.01, kShareOfTolerance = 0.1;

/// The largest error, as a multiple of its tolerance.
double excess(const Tensors& got, const Tensors& expected) {
  double largest = 0;
  for (size_t i = 0; i < got.size(); ++i)
    if (const double error = error_of(got[i], expected[i]); error > 0)
      largest = std::max(largest, error / relative_tolerance(expected[i].dtype()));
  return largest;
}

class Bisection {
 public:
  Bisection(const Model& model, const Dispute& dispute, const Interrupt& interrupt)
      : model_(model),
        dispute_(dispute),
        tested_{dispute.tested, false, interrupt},
        trusted_{dispute.trusted, true, interrupt},
        inputs_(known_inputs(model.graph, dispute.feed)) {}

  Culprit culprit() {
    const std::string runtime = dispute_.tested.name();
    const std::string reason =
        &dispute_.tested == &dispute_.trusted
            ? fmt::format("the file is right if {} does not optimize it", runtime)
            : fmt::format("the file is right on {}", dispute_.trusted.name());
    const auto blame = [&](const Node& node, std::string_view verb) {
      return Culprit{node.id,
                     Culprit::Cause::Runtime,
                     *node.where,
                     {fmt::format("the first node that {} is {}", verb, node.label()),
                      reason + "; `onnxport reduce` makes a small file for a bug report"}};
    };
    if (!dispute_.output)
      return blame(first_beyond(0, {model_.graph.outputs.begin(), model_.graph.outputs.end()}),
                   "cannot run");
    const ValueList output{model_.graph.outputs.at(*dispute_.output)};
    const double at_output = excess(dispute_.got, dispute_.expected);
    const double steep = std::isfinite(at_output) ? std::max(kShareOfOutput * at_output, 1.0) : 1;
    for (const double limit : {steep, 1.0, kShareOfTolerance}) {
      const Node& node = first_beyond(limit, output);
      const double own = own_error(node);
      if (own <= std::min(limit, 1.0)) continue;
      Culprit found = blame(node, "differs");
      if (own <= 1)
        found.notes.insert(found.notes.begin() + 1,
                           "its own error is within the tolerance, but more than rounding; later "
                           "nodes add to it");
      return found;
    }
    const Node& first = first_beyond(1, output);
    if (error_at(first) <= 1)
      throw Error("cannot-verify", "{} is wrong only on the whole graph", runtime);
    return {first.id,
            Culprit::Cause::Rounding,
            *first.where,
            {fmt::format("the first node that differs is {}", first.label()),
             fmt::format("{} computes it rightly from its inputs, so this is rounding that grew",
                         runtime)}};
  }

 private:
  struct Results {
    Tensors expected;
    std::optional<Tensors> got;
  };

  /// A node before `ends` whose error is beyond `limit`, while those of the nodes before it are
  /// not.
  const Node& first_beyond(double limit, const ValueList& ends) {
    const Node* found = dispute_.output ? ends[0]->producer : nullptr;
    NodeList open = nodes_for(ends, inputs_);
    std::erase_if(open, [&](const Node* node) { return node == found || !gives_tensors(*node); });
    while (!open.empty()) {
      const Node* middle = open[open.size() / 2];
      const std::optional<double> error = error_at(*middle);
      const NodeList list = error ? nodes_for(tensor_results(*middle), inputs_) : NodeList();
      const std::unordered_set<const Node*> before(list.begin(), list.end());
      const bool is_beyond = error > limit;
      if (is_beyond) found = middle;
      std::erase_if(open, [&](const Node* node) {
        return node == middle || before.contains(node) != is_beyond;
      });
    }
    if (found == nullptr)
      throw Error("cannot-verify", "{} fails only on the whole graph", dispute_.tested.name());
    // An error can fade, so a right result does not prove all before it right.
    for (const Value* input : values_read(*found))
      if (input->producer != nullptr && is_tensor(*input) && dispute_.output &&
          error_at(*input->producer) > limit)
        return first_beyond(limit, {input});
    return *found;
  }

  static bool gives_tensors(const Node& node) { return !tensor_results(node).empty(); }

  /// Unset if the runtime fails, although it ran the whole file.
  std::optional<double> error_at(const Node& node) {
    if (const auto known = errors_.find(&node); known != errors_.end()) return known->second;
    if (errors_.size() == kMostProbes)
      throw Error("too-large", "{} runs of {} did not settle it", kMostProbes,
                  dispute_.tested.name());
    const Results results = run_up_to(tensor_results(node));
    std::optional<double>& error = errors_[&node];
    if (!dispute_.output) {
      error = results.got ? 0 : HUGE_VAL;
    } else if (results.got) {
      error = excess(*results.got, results.expected);
    }
    return error;
  }

  Results run_up_to(const ValueList& values) const {
    Part part(model_, nodes_for(values, inputs_), values);
    const Feed feed = part.feed(inputs_);
    Results results{trusted_.run(*part.model, feed)};
    for (size_t i = 0; i < values.size(); ++i)
      part.model->graph.outputs[i]->type.dtype = results.expected[i].dtype();
    try {
      results.got = tested_.run(*part.model, feed);
    } catch (const Error& error) {
      if (error.diagnostic.fault == Fault::Usage) throw;
    }
    return results;
  }

  /// How wrong the runtime's result is for the inputs that it has itself computed.
  double own_error(const Node& node) const {
    Known known = inputs_;
    for (const Value* input : values_read(node)) {
      if (input->producer == nullptr || !is_tensor(*input)) continue;
      const Results results = run_up_to({input});
      const bool fits = results.got && same_type(results.got->at(0), results.expected[0]);
      known.emplace(input, fits ? results.got->at(0) : results.expected[0]);
    }
    const ValueList results = tensor_results(node);
    const std::optional<Tensors> got = run_up_to(results).got;
    return got ? excess(*got, trusted_.compute(model_, results, known)) : HUGE_VAL;
  }

  const Model& model_;
  const Dispute& dispute_;
  Runner tested_, trusted_;
  Known inputs_;
  std::map<const Node*, std::optional<double>> errors_;
};

}  // namespace

Culprit bisect_runtime(const Model& model, const Dispute& dispute, const Interrupt& interrupt) {
  return Bisection(model, dispute, interrupt).culprit();
}

}  // namespace onnxport
