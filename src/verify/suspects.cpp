#include "verify/suspects.h"

#include <set>

#include "verify/part.h"

namespace onnxport {
namespace {

/// After each suspect, the search goes on for errors that are this many times as large.
constexpr double kNextLevel = 3;
constexpr int kMostHalvings = 6;

/// Whether its result can be right although much of what it reads is wrong.
bool selects(const Node* node) {
  return node != nullptr && (node->op == "Slice" || node->op == "Split" ||
                             node->op.starts_with("Gather") || !node->bodies.empty());
}

/// The operator, with those before it. It recurs in the blocks that a model repeats.
std::string pattern_of(const Node& node) {
  std::string pattern = node.op;
  for (const Value* input : node.inputs)
    pattern += input != nullptr && input->producer != nullptr ? " " + input->producer->op : " _";
  return pattern;
}

/// The run as it looks if errors up to one level count as none.
class Reading {
 public:
  Reading(const Run& file, const Run& reference, const Pairs& pairs, double level)
      : file_(file), reference_(reference), pairs_(pairs), level_(level), vouched_(file.size()) {
    for (size_t i = file.size(); i-- > 0;) {
      const bool is_right = pairs[i] ? agrees(i) && file[i].sketch.is_distinctive() : vouched_[i];
      if (!is_right || selects(file[i].node()) || reads_only_sizes(file[i].node())) continue;
      for (const size_t read : file[i].reads) vouched_[read] = !pairs[read];
    }
  }

  Suspect first_before(size_t wrong) const {
    const std::set<size_t> tainted = doubtful_before(wrong);
    const size_t first = *std::ranges::find_if(
        tainted, [&](size_t i) { return i == wrong || (pairs_[i] && file_[i].node() != nullptr); });
    Suspect suspect{.shown_by = first, .cause = first, .error = pairs_[first]->error};
    const std::set<size_t> doubtful = doubtful_before(first);
    for (const size_t i : doubtful)
      for (const size_t read : file_[i].reads)
        if (agrees(read))
          suspect.error_before = std::max(suspect.error_before, pairs_[read]->error);
    std::vector<size_t> choices(doubtful.begin(), doubtful.end());
    std::erase_if(choices, [&](size_t i) { return i != first && file_[i].node() == nullptr; });
    const std::vector<size_t> likely = likely_among(choices);
    suspect.cause = likely.empty() ? first : likely[0];
    std::set<const Node*> nodes;
    for (const size_t i : choices)
      if (i >= suspect.cause) nodes.insert(file_[i].node());
    suspect.choices = nodes.size();
    // A product without its bias can be nearer to the reference's sum than a wrong sum is.
    for (const size_t i : tainted)
      if (!pairs_[i] && file_[i].node() != nullptr && contains(file_[i].reads, first))
        choices.push_back(i);
    blame_stray_weight(choices, suspect);
    return suspect;
  }

 private:
  bool agrees(size_t i) const { return pairs_[i] && pairs_[i]->error <= level_; }
  bool is_cleared(size_t i) const { return agrees(i) || vouched_[i] || file_[i].is_weight; }

  /// `last`, and all that leads to it without passing through a result that is known to be right.
  std::set<size_t> doubtful_before(size_t last) const {
    std::set<size_t> found{last};
    for (auto next = found.end(); next != found.begin();)
      for (const size_t read : file_[*--next].reads)
        if (!is_cleared(read)) found.insert(read);
    return found;
  }

  /// Where the two programs are built differently, many right results have no counterpart: sizes,
  /// masks, and the inner steps of formulas. Earlier blocks show which.
  std::vector<size_t> likely_among(std::vector<size_t> choices) const {
    std::map<std::string, int> expects_pair;
    bool built_alike = reference_.front().value != nullptr;
    for (size_t i = 0; i < file_.size(); ++i) {
      if (file_[i].node() == nullptr || !is_cleared(i)) continue;
      expects_pair[pattern_of(*file_[i].node())] += vouched_[i] ? -1 : 1;
      built_alike = built_alike && !vouched_[i];
    }
    const size_t last = choices.back();
    const bool ends_in_floats = is_float(file_[last].sketch.dtype());
    std::erase_if(choices, [&](size_t i) {
      if (i == last || built_alike) return false;
      return (ends_in_floats && !file_[i].sketch.is_distinctive()) ||
             expects_pair[pattern_of(*file_[i].node())] < 0;
    });
    return choices;
  }

  /// A weight of the node that the reference lacks: as it is or, with `in_any_order`, even so.
  const Value* stray_weight_of(size_t i, bool in_any_order) const {
    for (const size_t read : file_[i].reads) {
      if (!file_[read].is_weight || (pairs_[read] && pairs_[read]->error == 0)) continue;
      const Sketch& weight = file_[read].sketch;
      bool is_comparable = false, is_there = false;
      for (const Sighting& other : reference_) {
        is_comparable |= other.is_weight && other.sketch.dtype() == weight.dtype();
        is_there |= in_any_order && other.sketch.has_elements_of(weight);
      }
      if (is_comparable && !is_there) return file_[read].value;
    }
    return nullptr;
  }

  /// Weights that were folded or reordered are not in the reference either, as right nodes show.
  bool are_strays_usual(const std::string& op, bool in_any_order) const {
    bool has_precedent = false;
    for (size_t i = 0; i < file_.size(); ++i) {
      if (file_[i].node() == nullptr || file_[i].node()->op != op || !is_cleared(i)) continue;
      if (stray_weight_of(i, in_any_order) != nullptr) return true;
      has_precedent = true;
    }
    return !has_precedent && !in_any_order;
  }

  void blame_stray_weight(const std::vector<size_t>& choices, Suspect& suspect) const {
    for (const bool in_any_order : {true, false})
      for (const size_t i : choices) {
        const Node* node = file_[i].node();
        const Value* weight = stray_weight_of(i, in_any_order);
        if (weight == nullptr || !node->bodies.empty() || are_strays_usual(node->op, in_any_order))
          continue;
        suspect.cause = i;
        suspect.choices = 1;
        suspect.stray_weight = weight;
        return;
      }
  }

  const Run& file_;
  const Run& reference_;
  const Pairs& pairs_;
  double level_;
  /// Results that have no counterpart, but from which a right one is computed.
  std::vector<bool> vouched_;
};

}  // namespace

std::vector<Suspect> find_suspects(const Run& file, const Run& reference, const Pairs& pairs,
                                   size_t wrong, double level) {
  std::vector<Suspect> suspects;
  const double last = pairs[wrong]->error;
  for (level = std::min(level, last / kNextLevel); level < last;) {
    suspects.push_back(Reading(file, reference, pairs, level).first_before(wrong));
    level = kNextLevel * suspects.back().error;
  }
  return suspects;
}

std::vector<Suspect> find_faded_suspects(const Run& file, const Run& reference, const Pairs& pairs,
                                         size_t wrong, double level) {
  std::vector<Suspect> suspects;
  for (int halvings = 1; halvings <= kMostHalvings; ++halvings) {
    const double lower = std::ldexp(level, -halvings);
    const Suspect found = Reading(file, reference, pairs, lower).first_before(wrong);
    if (found.error > level && kNextLevel * found.error_before <= lower) suspects.push_back(found);
  }
  return suspects;
}

}  // namespace onnxport
