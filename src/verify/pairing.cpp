#include "verify/pairing.h"

#include <set>

namespace onnxport {
namespace {

constexpr size_t kMostSightings = 50'000;
constexpr int64_t kFewIntegers = 64;
/// Unrelated tensors are about 1.4 apart.
constexpr double kFarthestPair = 0.5;
/// Names are trusted if at least this share of them fit.
constexpr double kLeastFitting = 0.8;

Pairs by_content(const Run& file, const Run& reference, double level, const Interrupt& interrupt) {
  std::map<Ints, std::vector<size_t>> by_shape;
  for (size_t i = 0; i < reference.size(); ++i) by_shape[reference[i].sketch.shape()].push_back(i);
  Pairs pairs(file.size());
  std::vector<double> nearest(reference.size(), HUGE_VAL);
  const auto search = [&](size_t i, double limit) {
    interrupt();
    for (const size_t other : by_shape[file[i].sketch.shape()]) {
      if (limit > level && (nearest[other] <= level || reference[other].is_weight)) continue;
      const double error = file[i].sketch.distance(reference[other].sketch, limit);
      nearest[other] = std::min(nearest[other], error);
      if (error < (pairs[i] ? pairs[i]->error : HUGE_VAL)) pairs[i] = {other, error};
    }
  };
  for (size_t i = 0; i < file.size(); ++i) search(i, level);
  for (size_t i = 0; i < file.size(); ++i)
    if (!pairs[i] && !file[i].is_weight && file[i].sketch.is_distinctive())
      search(i, kFarthestPair);
  for (auto& pair : pairs)
    if (pair && pair->error > std::max(level, nearest[pair->other])) pair.reset();
  return pairs;
}

/// In a loop, a name comes once for each pass.
Pairs by_name(const Run& file, const Run& reference) {
  std::map<std::string_view, std::vector<size_t>> named;
  for (size_t i = reference.size(); i-- > 0;)
    if (reference[i].node() != nullptr) named[reference[i].value->name].push_back(i);
  Pairs pairs(file.size());
  for (size_t i = 0; i < file.size(); ++i) {
    if (file[i].node() == nullptr) continue;
    std::vector<size_t>& namesakes = named[file[i].value->name];
    if (namesakes.empty()) continue;
    pairs[i] = {namesakes.back(), file[i].sketch.distance(reference[namesakes.back()].sketch)};
    namesakes.pop_back();
  }
  return pairs;
}

/// Exporters number their values, so two files can have one name for unrelated things. One misfit
/// may be the fault itself.
bool are_names_alike(const Run& file, const Run& reference, const Pairs& named, const Pairs& alike,
                     double level) {
  double all = 0, same_operator = 0, right = 0, right_by_name = 0;
  for (size_t i = 0; i < file.size(); ++i) {
    if (!named[i]) continue;
    ++all;
    same_operator += file[i].node()->op == reference[named[i]->other].node()->op ? 1 : 0;
    if (!alike[i] || alike[i]->error > level || !file[i].sketch.is_distinctive()) continue;
    ++right;
    right_by_name += named[i]->error <= level ? 1 : 0;
  }
  return same_operator + 1 >= kLeastFitting * all && right_by_name + 1 >= kLeastFitting * right;
}

}  // namespace

void record(Watchable& program, const Feed& feed, Run& run) {
  program.watch(feed, [&](const Tensor& tensor, const Provenance& from) {
    const bool is_few = !is_float(tensor.dtype()) && tensor.numel() <= kFewIntegers;
    run.push_back({from, Sketch(tensor), is_few ? std::optional(tensor.copy()) : std::nullopt});
    return run.size() <= kMostSightings;
  });
  if (run.size() > kMostSightings)
    throw Error("too-large", "a run has more than {} results", kMostSightings);
}

double rounding_level(const Run& a, const Run& b) {
  const auto computes_in = [&](DType dtype) {
    const auto is_such = [&](const Sighting& seen) { return seen.sketch.dtype() == dtype; };
    return std::ranges::any_of(a, is_such) || std::ranges::any_of(b, is_such);
  };
  return computes_in(DType::BFloat16) ? 2e-2 : computes_in(DType::Float16) ? 2e-3 : 1e-5;
}

Pairs pair_up(const Run& file, const Run& reference, double level, const Interrupt& interrupt) {
  Pairs pairs = by_content(file, reference, level, interrupt);
  const Pairs named = by_name(file, reference);
  if (!are_names_alike(file, reference, named, pairs, level)) return pairs;
  std::set<size_t> have_namesakes;
  for (const auto& pair : named)
    if (pair) have_namesakes.insert(pair->other);
  for (size_t i = 0; i < file.size(); ++i) {
    if (!named[i]) continue;
    // A fused node may keep the name of its first part, and give the result of its last.
    const bool is_fused = pairs[i] && pairs[i]->error < named[i]->error &&
                          reference[pairs[i]->other].node() != nullptr &&
                          !have_namesakes.contains(pairs[i]->other);
    if (!is_fused) pairs[i] = named[i];
  }
  return pairs;
}

}  // namespace onnxport
