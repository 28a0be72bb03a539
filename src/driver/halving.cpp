#include "driver/halving.h"

#include "support/progress.h"
#include "support/spelling.h"
#include "targets/objections.h"
#include "verify/feeds.h"

namespace onnxport {
namespace {

using half::Sample;
using Shapes = std::vector<Ints>;

half::Choices only(Sample sample) {
  return {[sample = std::move(sample)] { return sample; }};
}

/// New values of the example's kind or, if the model rejects those, its own values again.
half::Choices like(const Sample& example, const std::string& purpose, const Point& sizes,
                   const std::function<Shapes()>& shapes, const std::shared_ptr<Random>& random) {
  const auto derived = [=](bool varies) {
    Sample sample{purpose + (varies ? "" : ", with the example's values"), sizes, example.feed};
    const Shapes wanted = shapes();
    for (size_t i = 0; i < wanted.size(); ++i)
      if (Tensor& tensor = sample.feed[i].tensor; is_plain(tensor.dtype()))
        tensor = varies ? varied(tensor, wanted[i], *random) : tiled(tensor, wanted[i]);
    return sample;
  };
  return {[=] { return derived(true); }, [=] { return derived(false); }};
}

Shapes shapes_in(const Feed& feed) {
  return mapped(feed, [](const NamedTensor& input) { return input.tensor.shape(); });
}

half::Choices with_other_values(const Sample& example, const std::shared_ptr<Random>& random) {
  return like(
      example, "other values", example.sizes, [=] { return shapes_in(example.feed); }, random);
}

/// Some rows of an embedding give far larger values than the rest, most of all those for padding
/// and other marks, which lie at the table's ends. An example may hold none of them.
half::Samples with_other_rows(const Sample& example, const Graph& graph,
                              const std::shared_ptr<Random>& random) {
  constexpr int64_t kRowsAtEachEnd = 4;
  std::map<std::string, Role> tables = roles_of_inputs(graph);
  std::erase_if(tables, [](const auto& entry) { return entry.second.kind != Role::Index; });
  if (tables.empty()) return {};
  const auto drawn = [=](const std::string& purpose, bool at_ends) {
    Sample sample{purpose, example.sizes, example.feed};
    for (auto& [name, tensor] : sample.feed) {
      if (!tables.contains(name) || !is_plain(tensor.dtype())) continue;
      const int64_t rows = tables.at(name).limit;
      Ints indices = tensor.integers();
      for (int64_t i = 0; i < std::ssize(indices); ++i) {
        const int64_t step = std::min(i / 2 % kRowsAtEachEnd, rows - 1);
        const int64_t end = i % 2 == 0 ? step : rows - 1 - step;
        // From the back, where padding goes.
        indices[indices.size() - 1 - i] = at_ends ? end : static_cast<int64_t>((*random)() % rows);
      }
      tensor = Tensor::of(tensor.dtype(), tensor.shape(), indices);
    }
    return only(std::move(sample));
  };
  return {drawn("other rows of its tables", false), drawn("the ends of its tables", true)};
}

void retype(std::vector<Port>& ports, const std::vector<Value*>& values) {
  for (size_t i = 0; i < ports.size(); ++i)
    if (values.at(i)->type.dtype == DType::Float16) ports[i].type.dtype = DType::Float16;
}

}  // namespace

bool wants_half(const ExportOptions& options) {
  static const std::vector<std::string> kHalf = {"fp16", "f16", "float16", "half", "16"};
  static const std::vector<std::string> kFull = {"fp32", "f32", "float32", "float", "full", "32"};
  const std::string word = lower_case(options.precision);
  if (contains(kHalf, word)) return true;
  if (!contains(kFull, word))
    throw Error("unknown-precision", "there is no precision `{}`", options.precision)
        .help("the precisions are `fp32` and `fp16`")
        .usage();
  if (options.half_ports)
    throw Error("usage", "inputs and outputs become float16 only in half precision")
        .help("ask for the precision `fp16` too")
        .usage();
  return false;
}

Runtime& half_runtime(Runtime* runtime) {
  if (runtime == nullptr)
    throw Error("no-runtime", "half precision is measured on ONNX Runtime, which this build lacks")
        .usage();
  return *runtime;
}

half::Samples samples_for(const Capture& capture, const Signature& signature,
                          const std::vector<Example>& examples) {
  const std::vector<Value*>& inputs = capture.model->graph.inputs;
  std::vector<Sample> real;
  for (const Example& example : examples)
    real.push_back(
        {real.empty() ? "the example" : fmt::format("examples[{}]", real.size() - 1), example.sizes,
         mapped(iota(0, std::ssize(inputs)),
                [&](int64_t i) { return NamedTensor{inputs[i]->name, example.inputs[i]}; }),
         true});
  const auto random = std::make_shared<Random>();
  half::Samples samples = mapped(real, only);
  samples.push_back(with_other_values(real[0], random));
  samples = samples + with_other_rows(real[0], capture.model->graph, random);
  for (const Trial& trial : plan_trials(capture, signature, mapped(examples, &Example::sizes))) {
    if (!trial.skipped.empty()) continue;
    const Shapes shapes =
        mapped(inputs, [&](const Value* input) { return trial.sizes.integers(input->type.shape); });
    samples.push_back(like(real[0], trial.purpose, trial.sizes, [=] { return shapes; }, random));
  }
  return samples;
}

half::Samples samples_for(const Graph& graph, const TrialOptions& options) {
  const auto maker = std::make_shared<FeedMaker>(graph, graph, options);
  std::vector<Sample> real;
  for (const Feed& example : options.examples) {
    const Point sizes = maker->sizes_in(example);
    real.push_back({fmt::format("example {}", real.size() + 1), sizes,
                    maker->feed(sizes, maker->aims()[0], Integers::ByRole, example), true});
  }
  const auto random = std::make_shared<Random>();
  half::Samples samples = mapped(real, only);
  if (!real.empty())
    samples = samples + half::Samples{with_other_values(real[0], random)} +
              with_other_rows(real[0], graph, random);
  for (const Aim& aim : maker->aims()) {
    half::Choices& choices = samples.emplace_back();
    for (const Integers integers : {Integers::ByRole, Integers::Ones, Integers::Zeros})
      for (const Point& sizes : maker->sizes_for(aim)) {
        const auto made_up = [=] {
          return Sample{std::string(aim.purpose), sizes, maker->feed(sizes, aim, integers)};
        };
        if (real.empty()) {
          choices.emplace_back(made_up);
        } else if (integers == Integers::ByRole && sizes != real[0].sizes) {
          choices = choices + like(
                                  real[0], std::string(aim.purpose), sizes,
                                  [=] { return shapes_in(made_up().feed); }, random);
        }
      }
  }
  return samples;
}

void Halving::apply(const Model& model, half::Samples samples, const Ranges& ranges,
                    Report& report) const {
  Runtime& measures = half_runtime(runtime);
  show_step("moving to half precision");
  const targets::ProfileLimits limits(target.profile(), model.opsets.at(""));
  Runtime& runs_file = options.verify ? target.runtime(measures) : measures;
  std::filesystem::remove(staging.model());
  std::filesystem::remove(staging.data());
  half::Halved halved = half::halve(
      model, {std::move(samples), ranges, options.half_ports, options.verify, limits, runs_file},
      measures, staging, interrupt);

  report.data_path.reset();
  describe_files(write_model(*halved.model, staging, interrupt, options.largest_single_file),
                 staging, options.destination, report);
  report.nodes = count_nodes(halved.model->graph);
  retype(report.inputs, halved.model->graph.inputs);
  retype(report.outputs, halved.model->graph.outputs);
  if (auto& done = report.verification) {
    halved.report.full_error = done->largest_error();
    std::erase_if(done->trials, [](const Trial& trial) { return trial.skipped.empty(); });
    done->trials = halved.trials + done->trials;
  }
  report.half = std::make_shared<const HalfReport>(std::move(halved.report));
}

Report with_made_up_example(Report report) {
  if (report.half == nullptr) return report;
  HalfReport half = *report.half;
  half.made_up = true;
  report.half = std::make_shared<const HalfReport>(std::move(half));
  return report;
}

}  // namespace onnxport
