#include "verify/files.h"

#include <cmath>

#include "onnx/reader.h"
#include "onnx/writable.h"
#include "verify/feeds.h"
#include "verify/references.h"
#include "verify/seeds.h"
#include "verify/wording.h"

namespace onnxport {
namespace fs = std::filesystem;
namespace {

constexpr int kNoisyRuns = 3;

/// A trial that the reference has been through, or has rejected.
struct Case {
  Trial trial;
  Feed feed;
  Results expected;
};

Case case_from_example(const Feed& example, std::string purpose, FeedMaker& maker,
                       Reference& reference) {
  const Point sizes = maker.sizes_in(example);
  const Feed feed = maker.feed(sizes, maker.aims()[0], Integers::ByRole, example);
  try {
    return {{purpose, sizes}, feed, reference.run(feed)};
  } catch (const Error& error) {
    throw Error("bad-example", "the source rejects {}", purpose)
        .note(error.diagnostic.message)
        .usage();
  }
}

/// The first guess at legal inputs that the reference accepts, at sizes that no `earlier` case has.
Case made_up_case(const Aim& aim, const std::vector<Case>& earlier, FeedMaker& maker,
                  Reference& reference, const Interrupt& interrupt) {
  Case rejected{{.purpose = std::string(aim.purpose)}};
  for (const Integers integers : {Integers::ByRole, Integers::Ones, Integers::Zeros})
    for (const Point& sizes : maker.sizes_for(aim)) {
      const bool is_repeat =
          !sizes.sizes().empty() && std::ranges::any_of(earlier, [&](const Case& c) {
            return c.trial.skipped.empty() && c.trial.sizes == sizes;
          });
      if (is_repeat) continue;
      interrupt();
      const Feed feed = maker.feed(sizes, aim, integers);
      const auto holds_floats = [](const NamedTensor& in) { return is_float(in.tensor.dtype()); };
      if (integers != Integers::ByRole && std::ranges::all_of(feed, holds_floats)) break;
      Trial trial{std::string(aim.purpose), sizes};
      if (integers != Integers::ByRole)
        trial.purpose +=
            integers == Integers::Ones ? ", with ones for integers" : ", with zeros for integers";
      try {
        return {trial, feed, reference.run(feed)};
      } catch (const Error& error) {
        trial.skipped = error.diagnostic.message;
        if (rejected.trial.skipped.empty()) rejected.trial = trial;
      }
    }
  if (rejected.trial.skipped.empty()) rejected.trial.skipped = "the ranges allow no other sizes";
  return rejected;
}

std::vector<Case> cases_for(FeedMaker maker, const TrialOptions& options, Reference& reference,
                            const Interrupt& interrupt) {
  std::vector<Case> cases;
  try {
    for (const Feed& example : options.examples)
      cases.push_back(case_from_example(example, fmt::format("example {}", cases.size() + 1), maker,
                                        reference));
    if (!cases.empty()) return cases;
    for (const Aim& aim : maker.aims())
      cases.push_back(made_up_case(aim, cases, maker, reference, interrupt));
    if (std::ranges::any_of(cases, [](const Case& c) { return c.trial.skipped.empty(); }))
      return cases;
    throw Error("needs-example", "the source rejects all the inputs that onnxport made up")
        .note(fmt::format("{}, {}", occasion(cases[0].trial), cases[0].trial.skipped))
        .usage();
  } catch (Error& error) {
    if (error.diagnostic.code == "needs-example")
      error.help("give real inputs with `--example FILE.npz`, or shapes with `--input`");
    throw;
  }
}

/// Types that C++ does not compute with must be equal bit for bit.
Comparison compare_any(const Tensor& got, const Tensor& expected, const Tensors& noisy = {}) {
  if (is_plain(got.dtype())) return compare(got, expected, noisy);
  return {.wrong = got == expected ? 0 : static_cast<size_t>(got.numel())};
}

bool same_types(const Results& a, const Results& b) {
  return std::ranges::equal(
      a, b, [](const Tensors& x, const Tensors& y) { return std::ranges::equal(x, y, same_type); });
}

/// Judges the file's results in one case. More runs are made only if they differ.
class Judge {
 public:
  Judge(Case& tried, Reference& reference, Reference& file)
      : case_(tried), reference_(reference), file_(file) {}

  void check(const std::string& name, size_t output, const Tensors& got, bool types_only) {
    const Tensors& expected = case_.expected[output];
    const auto differs = [&](const std::string& how) {
      return Error("verification-failed", "output `{}` differs {}: {}", name, occasion(case_.trial),
                   how);
    };
    if (!std::ranges::equal(got, expected, same_type))
      throw differs(fmt::format("the file gives ({}), the source ({})",
                                join(mapped(got, type_text)), join(mapped(expected, type_text))));
    for (size_t i = 0; i < got.size() && !types_only; ++i) {
      Comparison result = compare_any(got[i], expected[i]);
      if (result.wrong > 0) result = with_noise(got[i], output, i);
      if (result.wrong > 0 && !is_plain(got[i].dtype()))
        throw differs("its elements are not the same");
      if (result.wrong > 0) {
        Error error = differs(extent_text(result, got[i]));
        error.note(worst_text(result, got[i], "the source"));
        if (const double moved = own_error(output, i); moved > 0)
          error.note(
              fmt::format("under rounding noise, the source differs from itself by {:.2g}", moved));
        throw std::move(error);
      }
      case_.trial.error = std::max(case_.trial.error, result.error);
    }
  }

 private:
  /// How far noise moved the source's result, if that is beyond the tolerance.
  double own_error(size_t output, size_t i) const {
    double largest = 0;
    for (const Results& run : noisy_)
      if (const Comparison own = compare(run[output][i], case_.expected[output][i]); own.wrong > 0)
        largest = std::max(largest, own.error);
    return largest;
  }

  Comparison with_noise(const Tensor& got, size_t output, size_t i) {
    if (!case_.trial.needed_noise) run_again();
    case_.trial.needed_noise = true;
    const auto pick = [&](const Results& results) { return results[output][i]; };
    const Tensor expected = pick(case_.expected);
    const Comparison result = compare_any(got, expected, mapped(noisy_, pick));
    // Where optimizing changes the source's own result, the files are compared as written.
    if (result.wrong == 0 || as_written_.size() < 2 ||
        compare_any(pick(as_written_[0]), expected).wrong == 0)
      return result;
    const Comparison plain =
        compare_any(pick(as_written_[1]), pick(as_written_[0]), mapped(noisy_, pick));
    return plain.wrong == 0 ? plain : result;
  }

  void run_again() {
    const auto add = [&](std::vector<Results>& runs, const std::function<Results()>& run) {
      try {
        if (Results results = run(); same_types(results, case_.expected)) runs.push_back(results);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a run that fails excuses nothing
      }
    };
    for (int seed = 0; seed < kNoisyRuns; ++seed)
      add(noisy_, [&] { return reference_.run_with_noise(case_.feed, seed); });
    add(as_written_, [&] { return reference_.run_as_written(case_.feed); });
    add(as_written_, [&] { return file_.run_as_written(case_.feed); });
  }

  Case& case_;
  Reference& reference_;
  Reference& file_;
  std::vector<Results> noisy_, as_written_;
};

bool is_never_finite(const std::vector<Case>& cases, size_t output) {
  bool has_elements = false;
  for (const Case& tried : cases)
    for (const Tensor& tensor : tried.expected.empty() ? Tensors() : tried.expected[output]) {
      if (!is_float(tensor.dtype()) ||
          std::ranges::any_of(tensor.numbers(), [](double x) { return std::isfinite(x); }))
        return false;
      has_elements = has_elements || tensor.numel() > 0;
    }
  return has_elements;
}

/// `types_only` marks the outputs whose values cannot be compared.
Verification check_cases(std::vector<Case> cases, const Graph& graph, Reference& reference,
                         RunnableFile& file, const std::vector<bool>& types_only, Verification done,
                         const Interrupt& interrupt) {
  for (Case& tried : cases) {
    if (!tried.trial.skipped.empty()) continue;
    interrupt();
    Results got;
    try {
      got = file.run(tried.feed);
    } catch (const Error& error) {
      throw Error("runtime-failed", "{} runs the source {}, but not the file", done.runtime,
                  occasion(tried.trial))
          .note(error.diagnostic.message);
    }
    if (got.size() != tried.expected.size())
      throw Error("verification-failed", "the file has {} outputs, the source {}", got.size(),
                  tried.expected.size());
    Judge judge(tried, reference, file);
    for (size_t i = 0; i < got.size(); ++i)
      judge.check(graph.ports[i].name, i, got[i], types_only[i]);
    if (contains(types_only, true))
      tried.trial.purpose += ", random outputs by type and shape only";
  }
  done.trials = mapped(cases, &Case::trial);
  for (size_t i = 0; i < graph.ports.size(); ++i)
    if (is_never_finite(cases, i)) done.never_finite.push_back(graph.ports[i].name);
  return done;
}

void check_same_names(std::string_view what, std::vector<std::string> in_source,
                      std::vector<std::string> in_file) {
  std::ranges::sort(in_source);
  std::ranges::sort(in_file);
  if (in_source != in_file)
    throw Error("verification-failed", "the two files have different {}", what)
        .note("the source has: " + join(in_source))
        .note("the file has: " + join(in_file));
}

/// Writes `model` into a folder that lasts as long as `scratch`.
fs::path write_copy(Model& model, std::optional<Staging>& scratch, const Interrupt& interrupt) {
  make_writable(model);
  write_model(model, scratch.emplace(fs::temp_directory_path() / "onnxport-seeded.onnx"),
              interrupt);
  return scratch->model();
}

}  // namespace

Verification verify_file(const fs::path& reference, const fs::path& file,
                         const TrialOptions& options, Runtime& runtime,
                         const Interrupt& interrupt) {
  const auto a = read_model(reference, interrupt).model, b = read_model(file, interrupt).model;
  check_same_names("inputs", mapped(required_inputs(a->graph), &Value::name),
                   mapped(required_inputs(b->graph), &Value::name));
  for (const Value* ours : required_inputs(a->graph))
    for (const Value* theirs : required_inputs(b->graph))
      if (ours->name == theirs->name && ours->type.dtype != theirs->type.dtype)
        throw Error("verification-failed", "input `{}` is {} in the source, but {} in the file",
                    ours->name, name_of(ours->type.dtype), name_of(theirs->type.dtype));
  const auto in_a = mapped(a->graph.ports, &OutputPort::name),
             in_b = mapped(b->graph.ports, &OutputPort::name);
  check_same_names("outputs", in_a, in_b);
  const auto position_in_a = [&](const std::string& name) -> int64_t {
    return std::ranges::find(in_a, name) - in_a.begin();
  };

  Runtime& runs_file = options.runs_file != nullptr ? *options.runs_file : runtime;
  const Verification done{.runtime = runs_file.name(), .seeded = seed_alike(*a, *b)};
  std::optional<Staging> scratch_a, scratch_b;
  Session session(runtime, done.seeded), second_session(runs_file, done.seeded);
  RunnableFile source(session, done.seeded ? write_copy(*a, scratch_a, interrupt) : reference,
                      mapped(in_b, position_in_a));
  RunnableFile result(&runs_file == &runtime ? session : second_session,
                      done.seeded ? write_copy(*b, scratch_b, interrupt) : file,
                      iota(0, std::ssize(in_b)));
  try {
    source.load();
  } catch (const Error& error) {
    throw Error(kCannotRunSource, "{} cannot load the source", runtime.name())
        .note(error.diagnostic.message)
        .usage();
  }
  return check_cases(cases_for({a->graph, b->graph, options}, options, source, interrupt), b->graph,
                     source, result, std::vector<bool>(in_b.size()), done, interrupt);
}

Verification verify_file(Source& reference, const fs::path& file, const TrialOptions& options,
                         Runtime& runtime, const Interrupt& interrupt) {
  const auto model = read_model(file, interrupt).model;
  const Graph& graph = model->graph;
  const Verification done{runtime.name()};
  Session session(runtime, false);
  ModelReference source(reference);
  RunnableFile result(session, file, iota(0, std::ssize(graph.outputs)));
  return check_cases(cases_for({graph, graph, options}, options, source, interrupt), graph, source,
                     result, random_outputs(*model), done, interrupt);
}

}  // namespace onnxport
