#include "verify/verify.h"

#include <cmath>

#include "support/progress.h"
#include "verify/captured.h"
#include "verify/compare.h"
#include "verify/inputs.h"
#include "verify/locate.h"
#include "verify/wording.h"

namespace onnxport {
namespace {

constexpr int kNoisyRuns = 3;
constexpr size_t kCallsWithState = 3;
constexpr const char* kWhatToDo =
    "nothing was written; unless the model is random or acts differently while it is exported, "
    "this "
    "is a fault in onnxport: please report it";

Error differs(const Value& output, const Trial& trial, const std::string& how) {
  return Error("verification-failed", "output `{}` is wrong {}: {}", output.name, occasion(trial),
               how)
      .at(output.producer != nullptr ? *output.producer->where : Location())
      .help(kWhatToDo);
}

void check_declared(const Value& output, const Trial& trial, const Tensor& got) {
  const auto fits = [&](Dim dim, int64_t size) {
    return !is_known_at(dim, trial.sizes) || trial.sizes.satisfies(eq(dim, size));
  };
  if (output.type.dtype != got.dtype() || !std::ranges::equal(output.type.shape, got.shape(), fits))
    throw differs(
        output, trial,
        fmt::format("the file declares {}, but gives {}", output.type.str(), type_text(got)));
}

Error hidden_state(const Value& output, const std::vector<std::string>& changed) {
  Error error("state", "output `{}` depends on earlier calls, through something that is no buffer",
              output.name);
  if (!changed.empty()) error.note("a call changes " + join(changed));
  return error.help("keep it in a tensor from `register_buffer`, or pass it in and return it");
}

class Verifier {
 public:
  /// `sides` has all of a dispute but its inputs and results.
  Verifier(const Dispute& sides, const Tensors& example, Source& source, const Interrupt& interrupt)
      : sides_(sides),
        graph_(*sides.written_from),
        example_(example),
        source_(source),
        runtime_(sides.tested),
        interrupt_(interrupt) {}

  Trial on_example(std::string purpose, const Example& example) {
    Trial trial{std::move(purpose), example.sizes};
    check(trial, example.inputs, source_.run(example.inputs));
    return trial;
  }

  /// The source may reject made-up values. At new sizes the example's own are the second choice,
  /// and integers that are all zero the third, since an index may not fit a shorter axis.
  Trial on_new_inputs(Trial trial, bool new_sizes) {
    const auto vary = [&](const Tensor& tensor, const Ints& shape) {
      return varied(tensor, shape, random_);
    };
    const auto zero_integers = [&](const Tensor& tensor, const Ints& shape) {
      const bool is_integer = !is_float(tensor.dtype()) && tensor.dtype() != DType::Bool;
      return is_integer ? zeros(tensor.dtype(), shape) : vary(tensor, shape);
    };
    if (!trial.skipped.empty() || attempt(trial, vary) || !new_sizes) return trial;
    if (attempt(trial, tiled)) {
      trial.purpose += ", with the example's values";
    } else if (attempt(trial, zero_integers)) {
      trial.purpose += ", with zeros for integers";
    }
    return trial;
  }

  /// Repeats the example. The file is fed its own state, while the source keeps whatever it likes.
  std::vector<Trial> in_turn(const Signature& signature) {
    const auto state = static_cast<int64_t>(source_.state_count());
    const auto after = [&](const Tensors& outputs) {
      return part(example_, 0, std::ssize(example_) - state) +
             part(outputs, std::ssize(outputs) - state);
    };
    std::vector<Trial> trials;
    Turns turns;
    try {
      turns = source_.run_in_turn(example_, state > 0 ? kCallsWithState : 2);
    } catch (const Error& error) {
      return {{"calls in a row", signature.example, error.diagnostic.message}};
    }
    Tensors got;
    for (size_t call = 1; call < turns.results.size(); ++call) {
      const Tensors &last = turns.results[call - 1], &expected = turns.results[call];
      Trial trial{fmt::format("call {} in a row", call + 1), signature.example};
      try {
        trial.sizes = sizes_of(signature, named(after(last)));
      } catch (const Error& error) {
        trial.skipped = error.diagnostic.message;
        return trials + std::vector{trial};
      }
      const Tensors afresh = state > 0 ? source_.run(after(last)) : last;
      for (size_t i = 0; i < afresh.size(); ++i)
        if (expected.size() != afresh.size() || !same_type(afresh[i], expected[i]) ||
            compare(afresh[i], expected[i]).wrong > 0)
          throw hidden_state(*graph_.outputs.at(i), turns.changed);
      if (state == 0) break;
      got = check(trial, after(call == 1 ? run_file(trial, example_) : got), expected);
      trials.push_back(trial);
    }
    return trials;
  }

  std::vector<std::string> never_finite() const {
    std::vector<std::string> names;
    for (const Value* output : graph_.outputs)
      if (const auto seen = ever_finite_.find(output); seen != ever_finite_.end() && !seen->second)
        names.push_back(output->name);
    return names;
  }

 private:
  /// Whether the source accepted the inputs.
  bool attempt(Trial& trial, const std::function<Tensor(const Tensor&, const Ints&)>& derive) {
    Tensors inputs, expected;
    for (size_t i = 0; i < example_.size(); ++i)
      inputs.push_back(derive(example_[i], trial.sizes.integers(graph_.inputs[i]->type.shape)));
    try {
      expected = source_.run(inputs);
    } catch (const Error& error) {
      trial.skipped = error.diagnostic.message;
      return false;
    }
    trial.skipped.clear();
    check(trial, inputs, expected);
    return true;
  }

  /// Returns what the file gave.
  Tensors check(Trial& trial, const Tensors& inputs, const Tensors& expected) {
    show_step("verifying, " + trial.purpose);
    Tensors got = run_file(trial, inputs);
    if (got.size() != expected.size())
      throw Error("verification-failed", "the file gives {} outputs {}, the model {}", got.size(),
                  occasion(trial), expected.size())
          .help(kWhatToDo);
    std::optional<std::vector<Tensors>> noisy;
    for (size_t i = 0; i < got.size(); ++i) {
      const Value& output = *graph_.outputs.at(i);
      const auto wrong = [&](const Error& error) {
        return located(error, dispute_on(inputs).about(i, {got[i]}, {expected[i]}));
      };
      if (!same_type(got[i], expected[i]))
        throw wrong(differs(output, trial,
                            fmt::format("the file gives {}, the model {}", type_text(got[i]),
                                        type_text(expected[i]))));
      check_declared(output, trial, got[i]);
      if (expected[i].numel() > 0 && !ever_finite_[&output])
        ever_finite_[&output] =
            std::ranges::any_of(expected[i].numbers(), [](double x) { return std::isfinite(x); });
      Comparison result = compare(got[i], expected[i], {}, source_.computes_in());
      if (result.wrong > 0) {
        if (!noisy) noisy = noisy_outputs(inputs, expected);
        result = compare(got[i], expected[i], (*noisy)[i], source_.computes_in());
        trial.needed_noise = true;
      }
      if (result.wrong > 0)
        throw wrong(differs(output, trial, extent_text(result, got[i]))
                        .note(worst_text(result, got[i], "the model")));
      trial.error = std::max(trial.error, result.error);
    }
    return got;
  }

  std::vector<NamedTensor> named(const Tensors& inputs) const {
    return mapped(iota(0, std::ssize(inputs)),
                  [&](int64_t i) { return NamedTensor{graph_.inputs[i]->name, inputs[i]}; });
  }

  Tensors run_file(const Trial& trial, const Tensors& inputs) {
    try {
      return runtime_.run(named(inputs));
    } catch (const Error& error) {
      throw located(
          Error("runtime-failed", "{} cannot run the file {}", runtime_.name(), occasion(trial))
              .note(error.diagnostic.message)
              .help(kWhatToDo),
          dispute_on(inputs));
    }
  }

  Dispute dispute_on(const Tensors& inputs) const {
    Dispute dispute = sides_;
    dispute.feed = named(inputs);
    return dispute;
  }

  Error located(Error error, const Dispute& dispute) const {
    locate(dispute, error, interrupt_);
    return error;
  }

  /// For each output, what the source gives under noise.
  std::vector<Tensors> noisy_outputs(const Tensors& inputs, const Tensors& expected) {
    std::vector<Tensors> outputs(expected.size());
    for (int seed = 0; seed < kNoisyRuns; ++seed) {
      Tensors run;
      try {
        run = source_.run_with_noise(inputs, seed);
      } catch (const Error&) {
        continue;  // a run that fails excuses nothing
      }
      if (!std::ranges::equal(run, expected, same_type)) continue;
      for (size_t i = 0; i < run.size(); ++i) outputs[i].push_back(run[i]);
    }
    return outputs;
  }

  const Dispute& sides_;
  const Graph& graph_;
  const Tensors& example_;
  Source& source_;
  Runtime& runtime_;
  const Interrupt& interrupt_;
  std::map<const Value*, bool> ever_finite_;
  Random random_;  // default seed: every export tries the same inputs
};

void load(Runtime& runtime, const std::filesystem::path& file, const Graph& graph) {
  try {
    runtime.load(file);
  } catch (const Error& error) {
    for_each_node(graph, [&](const Node& node) {
      if (!node.domain.empty() &&
          error.diagnostic.message.find(node.op_type()) != std::string::npos)
        throw Error(kLacksCustomNode, "{} cannot run the custom node `{}`", runtime.name(), node.op)
            .note(error.diagnostic.message);
    });
    throw Error("runtime-failed", "{} cannot load the file", runtime.name())
        .note(error.diagnostic.message)
        .help(
            "nothing was written; if the runtime lacks an operator for this element type, export "
            "the model in float32");
  }
}

}  // namespace

double Verification::largest_error() const {
  double largest = 0;
  for (const Trial& trial : trials) largest = std::max(largest, trial.error);
  return largest;
}

Verification verify_export(const std::filesystem::path& file, const Capture& capture,
                           const Signature& signature, const std::vector<Example>& examples,
                           Source& source, Runtime& runtime, Runtime& trusted,
                           const Interrupt& interrupt) {
  Verification done{runtime.name()};
  load(runtime, file, capture.model->graph);
  const Dispute sides{.file = file,
                      .tested = runtime,
                      .trusted = trusted,
                      .reference = dynamic_cast<Watchable*>(&source),
                      .reference_name = "the model",
                      .written_from = &capture.model->graph};
  Verifier verifier(sides, examples[0].inputs, source, interrupt);
  for (size_t i = 0; i < examples.size(); ++i)
    done.trials.push_back(verifier.on_example(
        i == 0 ? "the example" : fmt::format("examples[{}]", i - 1), examples[i]));
  done.trials.push_back(verifier.on_new_inputs({"other values", signature.example}, false));
  for (const Trial& trial : plan_trials(capture, signature, mapped(examples, &Example::sizes)))
    done.trials.push_back(verifier.on_new_inputs(trial, true));
  done.trials = done.trials + verifier.in_turn(signature);
  done.never_finite = verifier.never_finite();
  return done;
}

}  // namespace onnxport
