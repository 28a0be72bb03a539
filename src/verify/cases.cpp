#include "verify/cases.h"

#include "verify/wording.h"

namespace onnxport {
namespace {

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

}  // namespace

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
    if (const auto aim = maker.upper_aim())
      cases.push_back(made_up_case(*aim, cases, maker, reference, interrupt));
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

}  // namespace onnxport
