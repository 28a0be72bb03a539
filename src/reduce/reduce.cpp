#include "reduce/reduce.h"

#include "driver/on_target.h"
#include "onnx/declarations.h"
#include "onnx/reader.h"
#include "onnx/writable.h"
#include "reduce/npz.h"
#include "reduce/shrinker.h"
#include "support/faults.h"
#include "support/progress.h"
#include "verify/feeds.h"

namespace onnxport {
namespace fs = std::filesystem;
namespace {

using namespace reduce;

struct Inputs {
  Point sizes;
  Feed feed;
};

void check_options(const ReduceOptions& options) {
  if (options.target && !options.command.empty())
    throw Error("usage", "give a target or a command, not both").usage();
  if (!(options.timeout > 0) || !(options.time_limit > 0))
    throw Error("usage", "a limit on the time must be a number of seconds above 0").usage();
}

void check_spares_source(const Loaded& source, const fs::path& model,
                         const std::vector<fs::path>& written) {
  for (const fs::path& ours : written)
    for (const fs::path& theirs : source.data_paths + std::vector{model})
      if (std::error_code missing; fs::equivalent(ours, theirs, missing))
        throw Error("cannot-write", "the output would replace `{}`, which is part of the source",
                    theirs.string())
            .help("choose another name for the output")
            .usage();
}

/// The examples, or else for each aim the first guess that ONNX Runtime accepts. Inputs that it
/// rejects may just be illegal, so they count only if it is itself on trial, or accepts none.
std::vector<Inputs> inputs_to_try(const Graph& graph, const ReduceOptions& options,
                                  const Runner& trusted, bool is_on_trial) {
  FeedMaker maker(graph, graph, options.trials);
  std::vector<Inputs> accepted, rejected;
  for (const Feed& example : options.trials.examples) {
    const Point sizes = maker.sizes_in(example);
    accepted.push_back({sizes, maker.feed(sizes, maker.aims()[0], Integers::ByRole, example)});
  }
  if (!accepted.empty()) return accepted;
  const auto works = [](const auto& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      if (error.diagnostic.fault == Fault::Usage) throw;
      return false;
    }
  };
  const bool loads = works([&] { trusted.load(options.source); });
  for (const Aim& aim : maker.aims()) {
    const std::vector<Point> guesses = maker.sizes_for(aim);
    const bool is_accepted = loads && std::ranges::any_of(guesses, [&](const Point& sizes) {
                               trusted.interrupt();
                               const Feed feed = maker.feed(sizes, aim, Integers::ByRole);
                               if (!works([&] { trusted.runtime.run_nested(feed); })) return false;
                               accepted.push_back({sizes, feed});
                               return true;
                             });
    if (!is_accepted || (is_on_trial && accepted.back().sizes != guesses[0]))
      rejected.push_back({guesses[0], maker.feed(guesses[0], aim, Integers::ByRole)});
  }
  return is_on_trial || accepted.empty() ? accepted + rejected : accepted;
}

Error no_failure(const Loaded& source, const ReduceOptions& options, const Oracle& oracle,
                 const std::vector<Inputs>& tried, const Runner& trusted) {
  if (source.data_paths.empty()) {
    const Staging copy(fs::temp_directory_path() / "onnxport-source.onnx");
    fs::copy_file(options.source, copy.model());
    const Feed& feed = tried[0].feed;
    if (const auto failure =
            oracle.test(copy.model(), feed, run_as_written(copy.model(), feed, trusted)))
      return Error("no-failure", "the file no longer fails once onnxport has written it again")
          .note(fmt::format("as it is, {} {}: {}", oracle.name(), failure->what, failure->message))
          .note(
              "writing sorts the nodes, makes initializers of constants, and drops metadata and "
              "unused inputs")
          .help("`onnxport check` may name the cause, and `onnxport convert` may mend it");
  }
  Error error(
      "no-failure", "the file does not fail {}{}",
      fmt::format(fmt::runtime(options.command.empty() ? "on {}" : "under `{}`"), oracle.name()),
      options.match ? fmt::format(" with `{}` in the message", *options.match) : "");
  if (!tried[0].sizes.sizes().empty())
    error.note("it was tried at " +
               join(mapped(tried, [](const Inputs& each) { return each.sizes.str(); }), "; "));
  return error.help(
      "give the inputs that it fails on with `--example FILE.npz`, or their shapes "
      "with `--input`");
}

void describe(const Shrinker& shrinker, Reduction& done) {
  const auto& [model, feed] = shrinker.smallest();
  const Failure& failure = shrinker.failure();
  done.kind = failure.kind;
  done.message = failure.what + (failure.message.empty() ? "" : ": " + failure.message);
  done.attempts = shrinker.attempts();
  done.result.nodes = count_nodes(model->graph);
  for_each_node(model->graph, [&](const Node& node) { ++done.operators[node.op]; });
  for (const auto& [name, tensor] : feed) {
    done.inputs.push_back({name, type_of(tensor)});
    if (!numpy_has(tensor.dtype()))
      done.notes.push_back(fmt::format("NumPy has no {}, so `{}` is saved as its bytes",
                                       name_of(tensor.dtype()), name));
  }
}

Reduction reduce_on(Runtime& tested, const ReduceOptions& options, const Runner& trusted) {
  const Loaded source = read_model(options.source, trusted.interrupt);
  const fs::path inputs_path = fs::path(options.destination).replace_extension(".inputs.npz");
  Staging model_file(options.destination), inputs_file(inputs_path);
  check_spares_source(source, options.source,
                      {options.destination, inputs_path, fs::path(options.destination) += ".data"});
  if (source.model->graph.nodes.empty())
    throw Error("no-failure", "the file has no nodes, so there is nothing to leave out");

  const Oracle oracle(options, tested, trusted);
  Shrinker shrinker(oracle, trusted);
  const std::vector<Inputs> tried =
      inputs_to_try(source.model->graph, options, trusted,
                    &tested == &trusted.runtime && options.command.empty());
  const auto failing = std::ranges::find_if(
      tried, [&](const Inputs& each) { return shrinker.start(*source.model, each.feed); });
  if (failing == tried.end()) throw no_failure(source, options, oracle, tried, trusted);
  if (!options.command.empty() && shrinker.fails_on_anything())
    throw Error("bad-command", "the command fails in the same way on a file of one Abs node")
        .note(fmt::format("it {}: {}", shrinker.failure().what, shrinker.failure().message))
        .help("make it succeed on a sound file, or name its failure with `--match TEXT`")
        .usage();

  Reduction done{.source = {options.source, source.bytes, count_nodes(source.model->graph)},
                 .result = {options.destination},
                 .inputs_path = inputs_path,
                 .failing = oracle.name(),
                 .sizes = {failing->sizes.sizes().begin(), failing->sizes.sizes().end()},
                 .finished = shrinker.shrink(options.time_limit)};
  describe(shrinker, done);
  Model& smallest = *shrinker.smallest().model;
  make_writable(smallest);
  done.result.bytes = write_model(smallest, model_file, trusted.interrupt).bytes;
  write_npz(shrinker.smallest().feed, inputs_file);
  inputs_file.commit();
  model_file.commit();
  return done;
}

}  // namespace

Reduction reduce_model(const ReduceOptions& options, Runtime& standard,
                       const Interrupt& interrupt) {
  check_options(options);
  const Progress progress("Reducing");
  return with_faults_as_errors([&] {
    const TargetRuntime tested(options.target, standard);
    return reduce_on(tested.get(), options, {standard, true, interrupt});
  });
}

}  // namespace onnxport
