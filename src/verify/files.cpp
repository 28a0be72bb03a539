#include "verify/files.h"

#include <cmath>

#include "onnx/reader.h"
#include "support/progress.h"
#include "verify/judge.h"
#include "verify/locate.h"
#include "verify/seeds.h"
#include "verify/wording.h"

namespace onnxport {
namespace fs = std::filesystem;
namespace {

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

/// Takes a file through the cases that its reference has been through.
struct Checker {
  Reference& reference;
  RunnableFile& file;
  Runtime& trusted;
  /// The outputs whose values cannot be compared.
  std::vector<bool> types_only;
  const Interrupt& interrupt;
  /// Filled in unless it is null, also if the file passes.
  Divergence* divergence = nullptr;

  Verification check(std::vector<Case> cases) const {
    for (Case& tried : cases)
      if (tried.trial.skipped.empty()) check(tried);
    Verification done{file.runtime().name(), mapped(cases, &Case::trial)};
    for (size_t i = 0; i < file.graph().ports.size(); ++i)
      if (is_never_finite(cases, i)) done.never_finite.push_back(file.graph().ports[i].name);
    if (divergence == nullptr) return done;
    const Case& first =
        *std::ranges::find_if(cases, [](const Case& c) { return c.trial.skipped.empty(); });
    *divergence = {.occasion = occasion(first.trial),
                   .errors = errors_along(dispute_of(first), interrupt)};
    return done;
  }

  void check(Case& tried) const {
    interrupt();
    show_step(tried.trial.purpose);
    Results got;
    try {
      got = file.run(tried.feed);
    } catch (const Error& error) {
      fail(Error("runtime-failed", "the source runs {}, but {} cannot run the file",
                 occasion(tried.trial), file.runtime().name())
               .note(error.diagnostic.message),
           tried, dispute_of(tried));
    }
    if (got.size() != tried.expected.size())
      throw Error("verification-failed", "the file has {} outputs, the source {}", got.size(),
                  tried.expected.size());
    Judge judge(tried, reference, file);
    for (size_t i = 0; i < got.size(); ++i) {
      const auto error = judge.check(file.graph().ports[i].name, i, got[i], types_only[i]);
      if (error) fail(*error, tried, dispute_of(tried).about(i, got[i], judge.meant()[i]));
    }
    if (contains(types_only, true))
      tried.trial.purpose += ", random outputs by type and shape only";
  }

  Dispute dispute_of(const Case& tried) const {
    return {file.path(), tried.feed, file.runtime(), trusted, reference.watchable(), "the source"};
  }

  [[noreturn]] void fail(Error error, const Case& tried, const Dispute& dispute) const {
    const Divergence found = locate(dispute, error, interrupt);
    if (divergence != nullptr)
      *divergence = {occasion(tried.trial), error.diagnostic, found.errors, found.culprit};
    throw std::move(error);
  }
};

void check_same_names(std::string_view what, std::vector<std::string> in_source,
                      std::vector<std::string> in_file) {
  std::ranges::sort(in_source);
  std::ranges::sort(in_file);
  if (in_source != in_file)
    throw Error("verification-failed", "the two files have different {}", what)
        .note("the source has: " + join(in_source))
        .note("the file has: " + join(in_file));
}

void check_same_ports(const Graph& a, const Graph& b) {
  check_same_names("inputs", mapped(required_inputs(a), &Value::name),
                   mapped(required_inputs(b), &Value::name));
  for (const Value* ours : required_inputs(a))
    for (const Value* theirs : required_inputs(b))
      if (ours->name == theirs->name && ours->type.dtype != theirs->type.dtype)
        throw Error("verification-failed", "input `{}` is {} in the source, but {} in the file",
                    ours->name, name_of(ours->type.dtype), name_of(theirs->type.dtype));
  check_same_names("outputs", mapped(a.ports, &OutputPort::name),
                   mapped(b.ports, &OutputPort::name));
}

Verification compare_files(const fs::path& reference, const fs::path& file,
                           const TrialOptions& options, Runtime& runtime,
                           const Interrupt& interrupt, Divergence* divergence) {
  const auto a = read_model(reference, interrupt).model, b = read_model(file, interrupt).model;
  check_same_ports(a->graph, b->graph);
  const Ints order = mapped(b->graph.ports, [&](const OutputPort& port) -> int64_t {
    return std::ranges::find(a->graph.ports, port.name, &OutputPort::name) - a->graph.ports.begin();
  });

  const bool seeded = seed_alike(*a, *b);
  std::optional<ScratchFile> seeded_a, seeded_b;
  Runtime& runs_file = options.runs_file != nullptr ? *options.runs_file : runtime;
  Session session(runtime, seeded), second_session(runs_file, seeded);
  RunnableFile source(session, *a, seeded ? seeded_a.emplace(*a, interrupt).path() : reference,
                      order, interrupt);
  RunnableFile result(&runs_file == &runtime ? session : second_session, *b,
                      seeded ? seeded_b.emplace(*b, interrupt).path() : file,
                      iota(0, std::ssize(order)), interrupt);
  try {
    source.load();
  } catch (const Error& error) {
    throw Error(kCannotRunSource, "{} cannot load the source", runtime.name())
        .note(error.diagnostic.message)
        .usage();
  }
  Verification done =
      Checker{source, result, runtime, std::vector<bool>(order.size()), interrupt, divergence}
          .check(cases_for({a->graph, b->graph, options}, options, source, interrupt));
  done.seeded = seeded;
  return done;
}

}  // namespace

Verification verify_file(const fs::path& reference, const fs::path& file,
                         const TrialOptions& options, Runtime& runtime,
                         const Interrupt& interrupt) {
  return compare_files(reference, file, options, runtime, interrupt, nullptr);
}

Verification verify_file(Source& reference, const fs::path& file, const TrialOptions& options,
                         Runtime& runtime, const Interrupt& interrupt) {
  const auto model = read_model(file, interrupt).model;
  const Graph& graph = model->graph;
  Session session(options.runs_file != nullptr ? *options.runs_file : runtime, false);
  ModelReference source(reference);
  RunnableFile result(session, *model, file, iota(0, std::ssize(graph.outputs)), interrupt);
  return Checker{source, result, runtime, random_outputs(*model), interrupt}.check(
      cases_for({graph, graph, options}, options, source, interrupt));
}

Divergence divergence_of(const fs::path& reference, const fs::path& file,
                         const TrialOptions& options, Runtime& runtime,
                         const Interrupt& interrupt) {
  Divergence divergence;
  try {
    compare_files(reference, file, options, runtime, interrupt, &divergence);
  } catch (const Error&) {
    if (!divergence.failure) throw;
  }
  return divergence;
}

}  // namespace onnxport
