// Running a model on the samples: first to measure it, then to compare its drafts with it.
#pragma once

#include "half/half.h"
#include "half/probes.h"

namespace onnxport::half {

/// How far a draft is from the float32 graph on one sample, in the output where it is furthest.
struct Miss {
  double error = 0;
  size_t sample = 0;
  /// "output `y` differs at B=2 (odd sizes): ..."
  std::string text;
};

class Bench {
 public:
  /// Measures `model`, which must outlive this.
  Bench(const Model& model, const Request& request, Runtime& runtime, const Staging& staging,
        const Interrupt& interrupt);

  const std::vector<Sample>& samples() const { return samples_; }
  /// By the id of a value.
  const std::vector<Peaks>& peaks() const { return peaks_; }

  /// The misses of `halved` with rounding after each node, largest first. It stops at the first
  /// that is above `limit`, and starts with that sample the next time.
  std::vector<Miss> simulate(Model& halved, double limit);
  /// Its misses as `runtime` itself runs it.
  std::vector<Miss> run(Model& halved, Runtime& runtime, double limit);

 private:
  void measure(const Model& model, const Request& request);
  void check_outputs_fit() const;
  std::vector<Miss> compare(Model& halved, Runtime& runtime, bool as_written, double limit);
  Miss miss_in(size_t sample, size_t output, const Tensors& got) const;

  const Graph& graph_;
  bool half_ports_;
  Runtime& runtime_;
  const Staging& staging_;
  const Interrupt& interrupt_;
  std::vector<Sample> samples_;
  std::vector<std::vector<Tensors>> expected_;  // by sample and output
  std::vector<double> scales_;                  // the largest magnitude of each output
  std::vector<Peaks> peaks_;
  Ints order_;
};

}  // namespace onnxport::half
