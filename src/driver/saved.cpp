#include "driver/saved.h"

#include "driver/halving.h"
#include "driver/pytorch.h"
#include "saved/aliases.h"
#include "saved/format.h"
#include "saved/replay.h"
#include "saved/steps.h"
#include "verify/inputs.h"
#include "verify/watch.h"

namespace onnxport {
namespace {

constexpr double kMostExampleElements = 1 << 28;
constexpr const char* kNoPyTorch =
    "without PyTorch there is nothing to compare it with; the Python package verifies";

/// Stands in where nothing is verified.
class NoRuntime : public Runtime {
 public:
  std::string name() override { return "no runtime"; }
  void load(const std::filesystem::path& /*file*/) override { throw std::logic_error(name()); }
  Tensors run(const Feed& /*inputs*/) override { throw std::logic_error(name()); }
};

/// A file from `torch.export.save`.
class SavedProgram : public Exportable, public Watchable {
 public:
  SavedProgram(const ConvertOptions& options, const Interrupt& interrupt)
      : options_(options),
        interrupt_(interrupt),
        program_(saved::read_program(options.source, interrupt)) {
    saved::check_operators(program_.body);
    sizes_ = saved::fit_sizes(program_, options.shapes, options.ranges);
    state_ = saved::changed_weights(program_);
  }

  Report convert(Runtime* runtime) {
    if (is_half_) half_runtime(runtime);
    if ((options_.verify || is_half_) && runtime != nullptr && options_.pytorch != nullptr)
      source_ = options_.pytorch->open_program(
          options_.source, program_.text.view,
          mapped(state_, [](const saved::Weight* weight) { return weight->path; }));
    if (options_.must_verify && !(source_ && options_.verify))
      throw Error("cannot-verify", "a check was asked for, but nothing could be run")
          .note(options_.verify ? kNoPyTorch : "`--no-verify` was given too")
          .usage();
    NoRuntime none;
    Report report = export_model(*this, is_run() ? *runtime : none, export_options(), interrupt_);
    if (options_.verify && !source_) report.unverified = kNoPyTorch;
    return made_up_ && options_.examples.empty() ? with_made_up_example(report) : report;
  }

  std::vector<std::string> parameters() override { return mapped(sizes_.inputs, &Port::name); }

  std::vector<Feed> examples() override {
    std::vector<Feed> all = {first_example()};
    for (const Feed& given : options_.examples) {
      Feed& example = all.emplace_back(all[0]);
      for (const auto& [name, tensor] : given) {
        const auto input =
            name.empty() ? example.begin() : std::ranges::find(example, name, &NamedTensor::name);
        if (input == example.end())
          throw Error("bad-example", "the saved program has no input `{}`", name).usage();
        input->tensor = tensor;
      }
    }
    return all;
  }

  Capture capture(const Signature& signature) override {
    return saved::replay(program_, sizes_, state_, signature, interrupt_);
  }
  Tensors run(const Tensors& inputs) override {
    if (!source_) throw Error(kCannotRunSource, "{}", kNoPyTorch);
    return source_->run(inputs);
  }
  Tensors run_with_noise(const Tensors& inputs, int seed) override {
    return source_->run_with_noise(inputs, seed);
  }
  void watch(const Feed& feed, const Watcher& watcher) override {
    dynamic_cast<Watchable&>(*source_).watch(feed, watcher);
  }

 private:
  /// Half precision runs the file, even with nothing to compare it with.
  bool is_run() const { return source_ != nullptr || is_half_; }

  ExportOptions export_options() const {
    ExportOptions how = options_;
    how.verify = options_.verify && is_run();
    how.ranges = sizes_.ranges;
    how.shapes.clear();
    for (const Port& port : sizes_.inputs)
      how.shapes[port.name] = join(mapped(port.type.shape, &Dim::str));
    for (const saved::Weight* weight : state_)
      how.shapes[state_name(*weight)] =
          join(mapped(weight->tensor.shape(), [](int64_t n) { return std::to_string(n); }));
    return how;
  }

  Feed first_example() {
    const Tensors samples = source_ ? source_->sample_inputs() : Tensors();
    Random random;
    Feed example;
    for (const auto& [name, type] : sizes_.inputs) {
      const Ints shape = sizes_.example.integers(type.shape);
      const Tensor* sample =
          samples.size() == sizes_.inputs.size() ? &samples[example.size()] : nullptr;
      const double count = std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
      if (std::ranges::min(shape + Ints{0}) < 0 ||
          count > (is_run() ? kMostExampleElements : 0x1p53))
        throw Error("too-large", "cannot make an example of shape {} for `{}`",
                    to_string({shape.begin(), shape.end()}), name)
            .help("narrow the ranges, or use `--no-verify`")
            .usage();
      if (!is_run()) {  // only its shape is read
        static constexpr double kZero[2] = {};
        example.push_back({name, Tensor(type.dtype, shape, Ints(shape.size()), kZero, nullptr)});
      } else if (sample != nullptr && sample->dtype() == type.dtype &&
                 sample->shape().size() == shape.size()) {
        example.push_back({name, tiled(*sample, shape)});
      } else {
        made_up_ = true;
        example.push_back({name, random_tensor(type.dtype, shape, random)});
      }
    }
    for (const saved::Weight* weight : state_)
      example.push_back({state_name(*weight), weight->tensor.copy()});
    return example;
  }

  const ConvertOptions& options_;
  const Interrupt& interrupt_;
  bool is_half_ = wants_half(options_);
  bool made_up_ = false;
  saved::Program program_;
  saved::Sizes sizes_;
  std::vector<const saved::Weight*> state_;
  std::unique_ptr<SavedSource> source_;
};

void check_options(const ConvertOptions& options) {
  if (!options.edits.empty() || options.keep_weight_inputs || !options.trial_shapes.empty())
    throw Error("usage", "cutting, renaming and the like apply to ONNX files only")
        .help("convert the saved program first, and then its result")
        .usage();
  if (std::error_code unknown; equivalent(options.source, options.destination, unknown))
    throw Error("cannot-write", "the output would replace the saved program")
        .help("choose another name for the output")
        .usage();
}

}  // namespace

std::optional<Report> convert_saved(const ConvertOptions& options, Runtime* runtime,
                                    const Interrupt& interrupt) {
  const saved::Format format = saved::format_of(options.source);
  if (format != saved::Format::Script && !options.example_sizes.empty())
    throw Error("usage", "`--size` is for TorchScript files, which hold no example").usage();
  if (format == saved::Format::Other) return std::nullopt;
  check_options(options);
  if (format == saved::Format::Exported) return SavedProgram(options, interrupt).convert(runtime);
  if (options.pytorch == nullptr)
    throw Error("no-python", "TorchScript needs PyTorch, which the native program cannot load")
        .help("use the `onnxport` command of the Python package")
        .usage();
  return options.pytorch->convert_script(options);
}

}  // namespace onnxport
