#include <unordered_map>
#include <utility>

#include "inspect/costs.h"
#include "inspect/listing.h"

namespace onnxport::inspect {
namespace {

constexpr size_t kMostPeaks = 256;
constexpr int64_t kMostVariedSizes = 8;

/// Amounts of which each may be the largest at some sizes.
using Peaks = std::vector<Amount>;

/// For each value that the graph's nodes read, the position of the last that does.
std::unordered_map<const Value*, size_t> last_readers(const Graph& graph) {
  std::unordered_map<const Value*, size_t> last;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const auto note_reads = [&](const Node& node) {
      for (const Value* input : node.inputs) last[input] = i;
      for (const auto& [name, body] : node.bodies)
        for (const Value* output : body.outputs) last[output] = i;
    };
    note_reads(*graph.nodes[i]);
    for (const auto& [name, body] : graph.nodes[i]->bodies) for_each_node(body, note_reads);
  }
  for (const Value* output : graph.outputs) last[output] = graph.nodes.size();
  return last;
}

/// The legacy exporter writes equal weights so.
bool is_copy_of_weights(const Value& value) {
  const Node* node = value.producer;
  return node != nullptr && node->op == "Identity" && node->inputs.size() == 1 &&
         node->inputs[0] != nullptr && stored_tensor(*node->inputs[0]) != nullptr;
}

class Meter {
 public:
  Peaks measure(const Graph& graph) {
    const auto last = last_readers(graph);
    Amount live;
    std::vector<Amount> freed_after(graph.nodes.size() + 1);
    const auto allocate = [&](const std::vector<Value*>& values, size_t unless_read) {
      for (const Value* value : values) {
        const Amount bytes = bytes_of(*value);
        live += bytes;
        freed_after[last.contains(value) ? last.at(value) : unless_read] += bytes;
      }
    };
    allocate(graph.inputs, 0);
    Peaks peaks = {live};
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const Node& node = *graph.nodes[i];
      for (const auto& [name, body] : node.bodies)
        if (const auto cond = condition_of(node, name); !cond || !cond->is_false())
          for (const Amount& inside : measure(body))
            add(peaks, live + inside * Amount(1, {cond ? select(*cond, 1, 0) : 1}));
      allocate(node.outputs, i);
      add(peaks, live);
      live -= std::exchange(freed_after[i], {});
    }
    return peaks;
  }

  size_t unknown_values = 0;
  bool dropped_peaks = false;

 private:
  Amount bytes_of(const Value& value) {
    // A few bytes of size arithmetic would lengthen every formula.
    if (value.omitted || value.elements || stored_tensor(value) != nullptr) return {};
    if (is_copy_of_weights(value)) return {};
    const size_t bits = bits_of(value.type.dtype);
    if (bits > 0 && has_known_shape(value))
      return {static_cast<double>(bits) / 8, value.type.shape};
    ++unknown_values;
    return {};
  }

  void add(Peaks& peaks, const Amount& amount) {
    if (std::ranges::any_of(peaks, [&](const Amount& peak) { return peak.covers(amount); })) return;
    std::erase_if(peaks, [&](const Amount& peak) { return amount.covers(peak); });
    peaks.push_back(amount);
    if (peaks.size() <= kMostPeaks) return;
    const auto heights = mapped(peaks, [](const Amount& peak) { return -peak.at(typical_size); });
    Ints order = iota(0, std::ssize(peaks));
    std::ranges::stable_sort(order, {}, [&](int64_t i) { return heights[i]; });
    peaks = mapped(part(order, 0, kMostPeaks / 2), [&](int64_t i) { return peaks[i]; });
    dropped_peaks = true;
  }
};

/// The rough forms of those that are the largest somewhere on a grid of large sizes.
Peaks highest(const Peaks& peaks) {
  const Peaks rough = mapped(peaks, &Amount::rough);
  const Dims symbols = std::accumulate(rough.begin(), rough.end(), Amount()).symbols();
  std::vector<bool> is_highest(rough.size());
  const auto note_highest = [&](const SizeOf& size_of) {
    const auto heights = mapped(rough, [&](const Amount& peak) { return peak.at(size_of); });
    is_highest[std::ranges::max_element(heights) - heights.begin()] = true;
  };
  for (const int64_t size : {64, 512, 4096}) note_highest([&](Dim) { return size; });
  for (const Dim large : part(symbols, 0, kMostVariedSizes))
    note_highest([&](Dim symbol) { return symbol == large ? 4096 : 64; });
  Peaks kept;
  for (size_t i = 0; i < rough.size(); ++i)
    if (is_highest[i]) kept.push_back(rough[i]);
  return kept;
}

std::string largest_of(const std::vector<std::string>& formulas) {
  return formulas.size() == 1 ? formulas[0] : "max(" + join(formulas) + ")";
}

}  // namespace

Quantity peak_memory(const Graph& graph, std::vector<std::string>& notes) {
  Meter meter;
  const Peaks peaks = meter.measure(graph);
  if (meter.unknown_values > 0)
    notes.push_back(fmt::format("memory leaves out {} value{} of unknown size",
                                meter.unknown_values, meter.unknown_values == 1 ? "" : "s"));
  if (meter.dropped_peaks) notes.emplace_back("memory leaves out peaks that small sizes may have");
  const bool is_number = peaks.size() == 1 && peaks[0].is_constant();
  return {largest_of(mapped(peaks, &Amount::str)),
          largest_of(mapped(highest(peaks), &Amount::rounded_str)),
          is_number ? std::optional(peaks[0].at(typical_size)) : std::nullopt,
          meter.unknown_values > 0 || meter.dropped_peaks};
}

}  // namespace onnxport::inspect
