#include "driver/inspect.h"

#include "driver/verify.h"
#include "inspect/page.h"
#include "support/faults.h"
#include "support/progress.h"
#include "verify/divergence.h"

namespace onnxport {
namespace {

using Path = std::filesystem::path;

/// Refuses a destination before the work, and replaces it after.
class PageFile {
 public:
  PageFile(const Path& path, const std::vector<Path>& inspected) : path_(path), staging_(path) {
    std::error_code missing;
    if (path.extension() == ".onnx" || std::ranges::any_of(inspected, [&](const Path& file) {
          return equivalent(path, file, missing) ||
                 equivalent(path, Path(file) += ".data", missing);
        }))
      throw Error("usage", "`{}` is the name of a model, so it cannot be the page", path.string())
          .help("give `--html` a name such as graph.html")
          .usage();
  }

  void write(const PageContent& content) {
    OutputFile file(staging_.model(), path_);
    file.write(with_faults_as_errors([&] { return page_of(content); }));
    file.close();
    staging_.commit();
  }

 private:
  Path path_;
  Staging staging_;
};

void check_size_names(const GivenSizes& given, const std::vector<const Inspection*>& files) {
  std::vector<std::string> names;
  for (const Inspection* file : files)
    for (const auto& [name, size] : file->sizes)
      if (!contains(names, name)) names.push_back(name);
  for (const auto& [name, size] : given)
    if (!contains(names, name))
      throw Error("usage", "no input has a size `{}`", name)
          .help(names.empty() ? "all its sizes are fixed" : "the sizes are " + join(names))
          .usage();
}

ErrorTrace trace_of(const Divergence& divergence, const Path& reference) {
  ErrorTrace trace{.title = fmt::format("Error against {} along the graph {}",
                                        reference.filename().string(), divergence.occasion)};
  // A node in a loop has one for each pass.
  for (const NodeError& each : divergence.errors)
    trace.errors[each.result] = std::max(trace.errors[each.result], each.error);
  if (divergence.culprit) {
    trace.culprit = divergence.culprit->node;
    trace.notes = divergence.culprit->notes;
  }
  return trace;
}

/// Gives a line for the report.
std::string add_errors(const Path& before, const InspectOptions& options, Runtime* runtime,
                       const Interrupt& interrupt, PageContent& content) {
  const std::string lacking = "the page has no errors, since ";
  if (runtime == nullptr) return lacking + "this build lacks ONNX Runtime";
  TrialOptions trials = options.trials;
  for (const auto& [name, size] : options.sizes) trials.ranges[name] = {size, size};
  try {
    const Divergence divergence = with_faults_as_errors(
        [&] { return divergence_of(before, content.file.path, trials, *runtime, interrupt); });
    content.trace = trace_of(divergence, before);
    if (!divergence.failure) return "the two files compute the same";
    content.failures = {*divergence.failure};
    return divergence.failure->message;
  } catch (const Error& error) {
    content.failures = {error.diagnostic};
    return lacking + "the files could not be compared: " + error.what();
  }
}

}  // namespace

Inspection inspect_file(const Path& path, const InspectOptions& options,
                        const Interrupt& interrupt) {
  const Progress progress("Inspecting");
  std::optional<PageFile> page;
  if (options.page) page.emplace(*options.page, std::vector{path});
  Inspection inspection = inspect_model(path, options.sizes, interrupt);
  check_size_names(options.sizes, {&inspection});
  if (page) page->write({inspection});
  return inspection;
}

Changes inspect_files(const Path& before, const Path& after, const InspectOptions& options,
                      Runtime* runtime, const Interrupt& interrupt) {
  const Progress progress("Inspecting");
  std::optional<PageFile> page;
  if (options.page) page.emplace(*options.page, std::vector{before, after});
  Inspection first = inspect_model(before, options.sizes, interrupt);
  Inspection second = inspect_model(after, options.sizes, interrupt);
  check_size_names(options.sizes, {&first, &second});
  Changes changes = changes_between(std::move(first), std::move(second), interrupt);
  if (!page) return changes;
  PageContent content{.file = changes.after, .changes = &changes, .paths = {before}};
  changes.notes.push_back(add_errors(before, options, runtime, interrupt, content));
  page->write(content);
  return changes;
}

Report verify_with_page(const Path& reference, const Path& file, const TrialOptions& trials,
                        const Path& page, Runtime& runtime, const Interrupt& interrupt) {
  inspect_files(reference, file, {.page = page, .trials = trials}, &runtime, interrupt);
  const std::string note = "wrote the page " + page.string();
  try {
    Report report = verify_model(reference, file, trials, runtime, interrupt);
    report.notes.push_back(note);
    return report;
  } catch (Error& error) {
    error.note(note);
    throw;
  }
}

}  // namespace onnxport
